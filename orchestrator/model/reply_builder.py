"""Gathers a LangChain model's chunks into a reply, with its reasoning and the state to give back."""

import json
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.utils._merge import merge_dicts, merge_lists

from engines.loop.relay import BREAK
from engines.loop.values import Json, Prompt, ProviderState, Reply, Usage
from engines.ports import Listener
from orchestrator.model import state
from orchestrator.model.calls import UNFINISHED, CallJoiner
from orchestrator.model.failures import ContentRefusedError, MalformedResponseError

# The first is LangChain's own word for the end, where a package gives it.
_FINISH_KEYS = ("normalized_finish_reason", "finish_reason", "stop_reason", "done_reason", "stopReason")
_REFUSED = {"content_filter", "content_filtered", "refusal", "safety", "prohibited_content"}
_CUT = {
    "length",
    "max_tokens",
    "incomplete",
    "context_exceeded",
    "model_context_window_exceeded",
    "model_length",
}
_WHOLE = {"stop", "tool_call", "tool_calls", "tool_use", "function_call", "end_turn", "stop_sequence"}
_WHOLE |= {"completed", "complete", "eos", "eos_token"}
UNSTATED = "unstated"
"""The finish of a stream that closed without a reason, as a proxy closes one that it has lost."""
_NOT_STATE = {"function_call", "tool_calls", "parsed", "refusal", "audio", "reasoning_content"}
_MAX_TOKENS = 2**40


class ReplyBuilder:
    """Builds one reply. It keeps pieces in lists, because adding LangChain's chunks takes quadratic time."""

    def __init__(self, max_chars: int, on_text: Listener, on_reasoning: Listener) -> None:
        self.chars = 0
        self._max_chars = max_chars
        self._on_text = on_text
        self._on_reasoning = on_reasoning
        self._texts: list[str] = []
        self._reasoning: list[str] = []
        self._contents: list[Any] = []
        self._extras: Json = {}
        self._extra_reasoning: list[str] = []
        self._metadata: Json = {}
        self._calls = CallJoiner()
        self._refusal: list[str] = []
        self._counts = Usage()
        self._finish = ""

    def add(self, chunk: AIMessage) -> None:
        content, reasoning = chunk.content, ""
        text = content if isinstance(content, str) else str(chunk.text)
        if content:
            self._contents.append(content)
        if not isinstance(content, str):
            blocks = [block for block in content if isinstance(block, dict)]
            reasoning = "".join(map(_reasoning_in, blocks))
            self._refusal += [str(block.get("refusal")) for block in blocks if block.get("type") == "refusal"]
        if metadata := chunk.response_metadata:
            self._add_metadata(metadata)
        if chunk.additional_kwargs:
            reasoning = self._add_extras(chunk.additional_kwargs) or reasoning
        for part in _fragments(chunk, cut=self._finish in _CUT):
            name, arguments = part.get("name") or "", part.get("args") or ""
            self._calls.add(part.get("index"), part.get("id") or "", name, arguments)
            self.chars += len(name) + len(arguments)
        self.chars += len(text) + len(reasoning)
        if self.chars > self._max_chars:
            raise MalformedResponseError(
                f"went on past {self._max_chars} characters (AGENT_MODEL_MAX_REPLY_CHARS)"
            )
        if chunk.usage_metadata:
            self._counts += usage_in(dict(chunk.usage_metadata))
        if reasoning:
            self._reasoning.append(reasoning)
            self._on_reasoning(reasoning)
        if text:
            self._texts.append(text)
            self._on_text(text)

    @property
    def is_finished(self) -> bool:
        return bool(self._finish)

    @property
    def usage(self) -> Usage:
        """The token counts, made to agree with one another whatever the server reported."""
        counts = self._counts
        given, made = _within(counts.input_tokens, _MAX_TOKENS), _within(counts.output_tokens, _MAX_TOKENS)
        cached = _within(counts.cached_tokens, given)
        written = _within(counts.cache_write_tokens, given - cached)
        return Usage(given, made, cached, written, _within(counts.reasoning_tokens, made))

    def reply(self, prompt: Prompt, model: str, *, restart: bool) -> Reply:
        if self._refusal or self._finish in _REFUSED:
            raise ContentRefusedError("".join(self._refusal) or "its content filter stopped the reply.")
        if self._finish == "error":
            raise MalformedResponseError("ended in an error")
        text, cut = "".join(self._texts), self._finish in _CUT
        earlier_ids = (call.id for message in prompt.messages for call in message.calls)
        calls = self._calls.calls(earlier_ids, partial(self._is_unfinished, prompt))
        if not (calls or text.strip() or cut or self._finish in {"", UNSTATED, *_WHOLE}):
            raise MalformedResponseError(f"is empty, and ended with {self._finish[:50]!r}")
        # Reasoning that was cut short has no signature, or nothing after it, and would be refused.
        data = self._state() if calls or (text.strip() and not cut) else ""
        kept = ProviderState(model, data, restart) if data or calls or restart else None
        return Reply(text, calls, self.usage, cut, "".join(self._reasoning), kept)

    def _is_unfinished(self, prompt: Prompt, name: str, arguments: str) -> bool:
        """Whether a call that has no arguments so far may have been about to get some."""
        if self._finish in _WHOLE:
            return False
        # Many LangChain models never give a reason, and there `{}` has to count as written.
        if not self._finish and arguments:
            return False
        takes_none = any(tool.name == name and not tool.parameters.get("properties") for tool in prompt.tools)
        return self._finish in _CUT or not takes_none

    def _add_extras(self, extras: Json) -> str:
        if refusal := extras.get("refusal"):
            self._refusal.append(str(refusal))
        if others := {name: value for name, value in extras.items() if name not in _NOT_STATE}:
            self._extras = merge_dicts(self._extras, others)
        if not isinstance(reasoning := extras.get("reasoning_content"), str):
            return ""
        self._extra_reasoning.append(reasoning)
        return reasoning

    def _add_metadata(self, metadata: Json) -> None:
        self._metadata |= {
            name: metadata[name] for name in ("model_provider", "output_version") if name in metadata
        }
        reasons = (str(metadata[key]).lower() for key in _FINISH_KEYS if metadata.get(key))
        self._finish = next((reason for reason in reasons if reason != "other"), self._finish)
        if blocked := (metadata.get("prompt_feedback") or {}).get("block_reason"):
            self._refusal.append(f"the prompt was blocked ({getattr(blocked, 'value', blocked)}).")

    def _state(self) -> str:
        extras, blocks = dict(self._extras), None
        if self._extra_reasoning:
            extras["reasoning_content"] = "".join(self._extra_reasoning)
        if any(any(map(state.holds_state, each)) for each in self._contents if isinstance(each, list)):
            pieces = (
                [{"type": "text", "text": each, "index": "lc_text"}] if isinstance(each, str) else each
                for each in self._contents
            )
            blocks = merge_lists([], *pieces)
        return state.dump(blocks, extras, self._metadata) if blocks or extras else ""


def _reasoning_in(block: Json) -> str:
    match block:
        case (
            {"type": "thinking", "thinking": str(text)}
            | {"type": "reasoning", "reasoning": str(text)}
            | {"type": "reasoning_content", "reasoning_content": {"text": str(text)}}
        ):
            return text
        case {"type": "reasoning", "summary": list(parts)}:
            # A later part of a summary opens with no text.
            return "".join(part.get("text") or (BREAK if part.get("index") else "") for part in parts)
    return ""


def usage_in(usage: Json) -> Usage:
    def total(details: str, *endings: str) -> int:
        # A service tier's counts have its name in front.
        return sum(n or 0 for name, n in (usage.get(details) or {}).items() if name.endswith(endings))

    return Usage(
        usage["input_tokens"],
        usage["output_tokens"],
        total("input_token_details", "cache_read"),
        total("input_token_details", "cache_creation", "5m_input_tokens", "1h_input_tokens"),
        total("output_token_details", "reasoning"),
    )


def _within(count: int, most: int) -> int:
    return max(0, min(count, most))


def _fragments(chunk: AIMessage, *, cut: bool) -> list[Any]:
    if isinstance(chunk, AIMessageChunk):
        return chunk.tool_call_chunks
    # A model that cannot stream gives one whole message.
    calls: list[Any] = [{**call, "args": json.dumps(call["args"])} for call in chunk.tool_calls]
    if cut and calls and not chunk.invalid_tool_calls:
        calls[-1]["args"] = UNFINISHED  # LangChain and providers close an object that was cut short.
    return [{**call, "index": index} for index, call in enumerate(calls + chunk.invalid_tool_calls)]
