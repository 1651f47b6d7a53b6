"""Reads the events of a chat-completions stream, in any of its dialects."""

from typing import Any

from langchain_core.messages import AIMessageChunk
from langchain_core.messages.ai import UsageMetadata
from langchain_core.messages.tool import ToolCallChunk, tool_call_chunk
from pydantic_core import to_json

from engines.loop.values import Json
from orchestrator.model.failures import MalformedResponseError
from orchestrator.model.providers.compatible.server import DONE, failure_in
from orchestrator.model.reply_builder import UNSTATED

_PLAIN = {"role", "content"}


class StreamParser:
    """Turns events into chunks: one for all that arrived together, so a busy process does less per token."""

    def __init__(self) -> None:
        self.fingerprint: object = None
        self._has_choice = False
        self._finish: str | None = None
        self._usage: UsageMetadata | None = None
        self._refusal: list[str] = []
        self._reasoning: list[str] = []
        self._state: Json = {}
        self._call_extras: list[Json] = []

    def feed(self, events: list[Any]) -> AIMessageChunk | None:
        texts: list[str] = []
        fragments: list[ToolCallChunk] = []
        try:
            for event in events:
                self._read(event, texts, fragments)
            text, reasoning = "".join(texts), "".join(self._reasoning)
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
            raise MalformedResponseError("is not a chat completion") from None
        if not (text or fragments or reasoning):
            return None
        chunk = AIMessageChunk(content=text)
        if reasoning:
            chunk.additional_kwargs, self._reasoning = {"reasoning_content": reasoning}, []
        if fragments:
            # Given to the constructor, each fragment would be parsed as partial JSON, in quadratic time.
            chunk.tool_call_chunks = fragments
        return chunk

    def last_chunk(self) -> AIMessageChunk:
        if self._finish is None:
            raise MalformedResponseError("was cut off before its end")
        extras = self._state | ({"refusal": "".join(self._refusal)} if self._refusal else {})
        return AIMessageChunk(
            content="",
            additional_kwargs=extras | ({"call_extras": self._call_extras} if any(self._call_extras) else {}),
            response_metadata={"finish_reason": self._finish},
            usage_metadata=self._usage,
            chunk_position="last",
        )

    def _read(self, event: Any, texts: list[str], fragments: list[ToolCallChunk]) -> None:
        if event is DONE:
            if not self._has_choice:
                raise MalformedResponseError("is not a chat completion")
            self._finish = self._finish or UNSTATED
            return
        if (event[0] if isinstance(event, list) else event).get("error"):
            raise failure_in(event)
        if usage := event.get("usage"):
            self._usage = _usage(usage)
        if not (choices := event.get("choices")) or (choice := choices[0]).get("index"):
            return
        self._has_choice = True
        if finish := choice.get("finish_reason"):
            self._finish, self.fingerprint = str(finish), event.get("system_fingerprint")
            # Kimi and Groq have places of their own for it.
            if usage := choice.get("usage") or (event.get("x_groq") or {}).get("usage"):
                self._usage = _usage(usage)
        elif "delta" not in choice and choice.get("message"):
            self._finish = self._finish or "stop"
        delta = choice.get("delta") or choice.get("message") or {}
        if content := delta.get("content"):
            if isinstance(content, str):
                texts.append(content)
            else:
                texts.extend(part["text"] for part in content if part["type"] == "text")
                # Mistral's reasoning, which it does not want back.
                thinking = (part["thinking"] for part in content if part["type"] == "thinking")
                self._reasoning += [each.get("text", "") for pieces in thinking for each in pieces]
        if delta.keys() <= _PLAIN:
            return
        if refusal := delta.get("refusal"):
            self._refusal.append(str(refusal))
        self._read_reasoning(delta)
        for position, call in enumerate(delta.get("tool_calls") or ()):
            fragments.append(_fragment(call, call.get("index") if "delta" in choice else position))
            if fragments[-1]["name"] or not self._call_extras:
                self._call_extras.append({})
            if extra := call.get("extra_content"):
                self._call_extras[-1]["extra_content"] = extra

    def _read_reasoning(self, delta: Json) -> None:
        # Some servers send the same text under both names.
        for field in ("reasoning_content", "reasoning"):
            if isinstance(reasoning := delta.get(field), str) and (reasoning or field == "reasoning_content"):
                self._state["reasoning_field"] = field
                self._reasoning.append(reasoning)
                break
        if extra := delta.get("extra_content"):
            self._state["extra_content"] = extra
        for piece in delta.get("reasoning_details") or ():
            _join_detail(self._state.setdefault("reasoning_details", []), piece)


def _join_detail(details: list[Json], piece: Json) -> None:
    """Join a piece to its block of reasoning, since OpenRouter's signature holds for the whole block."""
    field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece["type"])
    last = details[-1] if details else {}
    continues = all(last.get(key) == piece.get(key) for key in ("type", "index"))
    if field and continues and not last.get("signature"):
        text = (last.get(field) or "") + (piece.get(field) or "")
        last |= {key: value for key, value in piece.items() if value} | {field: text}
    else:
        details.append(piece)


def _usage(usage: Json) -> UsageMetadata:
    given, made = int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)
    # Gemini and xAI leave the reasoning out of the completion, and count it in the total.
    unlisted = max(int(usage.get("total_tokens") or 0) - given - made, 0)
    of_input = usage.get("prompt_tokens_details") or {}
    of_output = usage.get("completion_tokens_details") or {}
    cached = (
        of_input.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens")
    )
    return {
        "input_tokens": given,
        "output_tokens": made + unlisted,
        "total_tokens": given + made + unlisted,
        "input_token_details": {
            "cache_read": int(cached or 0),
            "cache_creation": int(of_input.get("cache_write_tokens") or 0),
        },
        "output_token_details": {"reasoning": int(of_output.get("reasoning_tokens") or unlisted)},
    }


def _fragment(call: Json, index: Any) -> ToolCallChunk:
    function = call.get("function") or {}
    arguments = function.get("arguments")
    if arguments is not None and not isinstance(arguments, str):
        arguments = to_json(arguments).decode()
    return tool_call_chunk(
        name=str(function.get("name") or ""),
        args=arguments,
        id=str(call.get("id") or ""),
        index=None if index is None else int(index),
    )
