"""The wire format of OpenAI's Responses API, and what it remembers of the items that it wrote."""

import itertools
import secrets
import time

from e2e.harness.replies import text_of
from e2e.providers.answer import Cue, ToolCall, chat_message, chat_tool, sse, words
from e2e.providers.refusal import RuleError
from e2e.providers.responses_rules import input_items, type_of
from e2e.providers.schemas import made_strict

INCOMPLETE = {
    "length": "max_output_tokens",
    "context": "max_output_tokens",
    "content_filter": "content_filter",
}


class Responses:
    def __init__(self, server):
        self._server = server
        self._conversations = {}
        """The input and output of each stored response, by its id."""
        self._stored = {}
        """The encrypted content of each stored reasoning item, by its id."""
        self._written_after = {}
        """For the id of an item or a call: that item, and the reasoning item that came before it."""

    def items(self, request):
        previous = request.body.get("previous_response_id")
        if previous and previous not in self._conversations:
            message = f"Previous response with id '{previous}' not found."
            raise RuleError(message, param="previous_response_id", code="previous_response_not_found")
        return [*self._conversations.get(previous, ()), *input_items(request.body)]

    def read(self, request):
        messages = request.messages
        if request.body.get("instructions"):
            messages.append(chat_message("system", [request.body["instructions"]]))
        for item in self.items(request):
            match type_of(item):
                case "message":
                    role = "system" if item["role"] == "developer" else item["role"]
                    messages.append(chat_message(role, [text_of(item)]))
                case "function_call":
                    if not messages or messages[-1]["role"] != "assistant":
                        messages.append({"role": "assistant", "content": None})
                    call = ToolCall(item["call_id"], item["name"], item["arguments"])
                    messages[-1].setdefault("tool_calls", []).append(call.as_chat)
                case "function_call_output":
                    result = chat_message("tool", [text_of({"content": item["output"]})])
                    messages.append({**result, "tool_call_id": item["call_id"]})
        for tool in request.body.get("tools") or ():
            if tool["type"] == "function" and "name" in tool:
                schema = tool.get("parameters")
                schema = made_strict(schema) if tool.get("strict") is None else schema
                request.tools[tool["name"]] = chat_tool(tool["name"], tool.get("description"), schema)

    def check_reasoning(self, request):
        items, given = self.items(request), set()
        turn = max((index for index, item in enumerate(items) if item.get("role") == "user"), default=0)
        for index, (item, following) in enumerate(itertools.zip_longest(items, items[1:], fillvalue={})):
            if type_of(item) == "reasoning":
                contents = self._open(request, item)
                request.returned.append(contents["text"])
                given.add(contents["id"])
                if following.get("role") != "assistant" and type_of(following) not in (
                    "function_call",
                    "reasoning",
                ):
                    why = "of type 'reasoning' was provided without its required following item."
                    raise RuleError(f"Item '{contents['id']}' {why}", param="input")
                continue
            written, reasoning = self._written_after.get(item.get("id"), (None, None))
            if not written and index > turn and type_of(item) == "function_call":
                # The real service knows its own calls only by item id, and without one silently does worse.
                # Here the call id is enough, for as long as the reasoning could still be sent.
                written, reasoning = self._written_after.get(item["call_id"], (None, None))
                if written and not self._server.signer.open(request.model, reasoning["encrypted_content"]):
                    continue
            if written and reasoning["id"] not in given:
                why = f"was provided without its required 'reasoning' item: '{reasoning['id']}'."
                raise RuleError(f"Item '{written['id']}' of type '{written['type']}' {why}", param="input")

    def _open(self, request, item):
        stored = None if request.body.get("store") is False else self._stored.get(item.get("id"))
        if not (sealed := item.get("encrypted_content") or stored):
            raise RuleError(
                f"Item with id '{item.get('id')}' not found. Items are not persisted when `store` is set to "
                "false. Try again with `store` set to true, or remove this item from your input.",
                404,
                param="input",
            )
        contents = self._server.signer.open(request.model, sealed)
        if contents and item.get("id") in (None, contents["id"]):
            return contents
        why = "item_id did not match the target item id" if contents else "could not be decrypted or parsed"
        raise RuleError(
            f"The encrypted content for item {item.get('id')} could not be verified. "
            f"Reason: Encrypted content {why}.",
            code="invalid_encrypted_content",
        )

    def whole(self, request, answer):
        output = self._output(request, answer)
        usage, cut = request.usage, INCOMPLETE.get(answer.finish)
        response = _response(request) | {
            "status": "incomplete" if cut else "completed",
            "incomplete_details": cut and {"reason": cut},
            "output": output,
            "usage": {
                "input_tokens": usage["prompt_tokens"],
                "input_tokens_details": {key: usage[key] for key in ("cached_tokens", "cache_write_tokens")},
                "output_tokens": usage["completion_tokens"],
                "output_tokens_details": {"reasoning_tokens": usage["reasoning_tokens"]},
                "total_tokens": usage["total_tokens"],
            },
        }
        if cut and output and "status" in output[-1]:
            output[-1]["status"] = "incomplete"
        if response["store"]:
            self._conversations[response["id"]] = [*self.items(request), *output]
            self._stored |= {item["id"]: item.get("encrypted_content") for item in output}
        return response

    def _output(self, request, answer):
        items = []
        if answer.text or not (answer.calls or answer.finish in INCOMPLETE):
            part = {"type": "output_text", "text": answer.text, "annotations": [], "logprobs": []}
            content = [{"type": "refusal", "refusal": answer.text} if answer.refusal else part]
            phase = "commentary" if answer.calls else "final_answer"
            items.append(
                _item("msg", "message", status="completed", role="assistant", content=content, phase=phase)
            )
        for call in answer.calls:
            fields = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
            items.append(_item("fc", "function_call", status="completed", **fields))
        if not answer.reasoning:
            return items
        shown = (request.body.get("reasoning") or {}).get("summary")
        summary = [{"type": "summary_text", "text": answer.reasoning}] if shown else []
        reasoning = _item("rs", "reasoning", summary=summary)
        sealed = self._server.signer.seal(request.model, id=reasoning["id"], text=answer.reasoning)
        reasoning["encrypted_content"] = sealed
        for item in items:
            self._written_after |= {item[key]: (item, reasoning) for key in ("id", "call_id") if key in item}
        return [reasoning, *items]

    def frames(self, request, answer):
        response, event = self.whole(request, answer), _numbered()
        begun = response | {"status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
        yield event("response.created", response=begun)
        yield event("response.in_progress", response=begun)
        for index, item in enumerate(response["output"]):
            if item["type"] == "function_call":
                yield Cue.CALLS
            yield event("response.output_item.added", output_index=index, item=_begun(item))
            for name, fields in _item_events(item):
                if name in ("output_text.delta", "refusal.delta"):
                    yield Cue.WORD
                yield event(f"response.{name}", item_id=item["id"], output_index=index, **fields)
            yield event("response.output_item.done", output_index=index, item=item)
        yield Cue.CALLS
        yield Cue.END
        yield event(f"response.{response['status']}", response=response)

    def error_frames(self, request, error):
        response, event = _response(request), _numbered()
        failed = {"status": "failed", "error": {"code": error["code"], "message": error["message"]}}
        yield event("response.created", response=response)
        yield event("error", error=error)
        yield event("response.failed", response=response | failed)


def _item(prefix, kind, **fields):
    return {"id": f"{prefix}_{secrets.token_hex(25)}", "type": kind, **fields}


def _response(request):
    body = request.body
    return {
        "id": f"resp_{secrets.token_hex(25)}",
        "object": "response",
        "created_at": int(time.time()),
        "model": request.model,
        "status": "in_progress",
        "error": None,
        "output": [],
        "parallel_tool_calls": body.get("parallel_tool_calls", True),
        "store": body.get("store") is not False,
        "text": {"format": {"type": "text"}} | (body.get("text") or {}),
        "tool_choice": body.get("tool_choice") or "auto",
        "tools": body.get("tools") or [],
    }


def _numbered():
    numbers = itertools.count()
    return lambda kind, **fields: sse({"type": kind, "sequence_number": next(numbers), **fields}, kind)


def _begun(item):
    if item["type"] == "reasoning":
        # The SDK warns that only the finished item's encrypted content is sure to be whole.
        return item | {"summary": [], "encrypted_content": item["encrypted_content"][:40]}
    empty = {"content": []} if item["type"] == "message" else {"arguments": ""}
    return item | empty | {"status": "in_progress"}


def _item_events(item):
    for part in item.get("summary", ()):
        at = {"summary_index": 0}
        yield "reasoning_summary_part.added", at | {"part": part | {"text": ""}}
        for word in words(part["text"]):
            yield "reasoning_summary_text.delta", at | {"delta": word}
        yield "reasoning_summary_text.done", at | {"text": part["text"]}
        yield "reasoning_summary_part.done", at | {"part": part}
    for part in item.get("content", ()):
        at, key = {"content_index": 0}, "refusal" if part["type"] == "refusal" else "text"
        yield "content_part.added", at | {"part": part | {key: ""}}
        for word in words(part[key]):
            yield f"{part['type']}.delta", at | {"delta": word, "logprobs": []}
        yield f"{part['type']}.done", at | {key: part[key], "logprobs": []}
        yield "content_part.done", at | {"part": part}
    if item["type"] == "function_call":
        for fragment in ToolCall(item["call_id"], item["name"], item["arguments"]).fragments:
            yield "function_call_arguments.delta", {"delta": fragment}
        yield "function_call_arguments.done", {"name": item["name"], "arguments": item["arguments"]}
