"""Tool calling for a model that has none: each reply is one JSON object, held to a schema by the server."""

import json
import re
from dataclasses import replace

from engines.loop.values import Call, Message, ModelError, Prompt, Reply
from engines.ports import Listener, Model, ignore
from orchestrator.model.calls import new_call_id
from orchestrator.model.failures import malformed
from orchestrator.model.json_prompt import describe_tools, plain_messages
from orchestrator.model.tools_cache import ToolsCache

_OPENING = re.compile(r'\s*(?:```(?:json)?\s*)?\{\s*"answer"\s*:\s*"')
_MAX_OPENING_CHARS = 200
# Whole characters only: an escape, or a pair of them, can be split between two tokens.
_WHOLE = re.compile(
    r'(?:[^"\\]+|\\["\\/bfnrt]|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}'
    r"|\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4})*+"
)
_LONGEST_ESCAPE = 12
_BAD_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4})?")
_DECODER = json.JSONDecoder(strict=False)


class JsonCalling:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._described = ToolsCache(describe_tools)

    async def reply(self, prompt: Prompt, on_text: Listener, on_reasoning: Listener = ignore) -> Reply:
        options = dict(prompt.options)
        choice = options.pop("tool_choice", None)
        if not prompt.tools or choice == "none":
            plain = replace(prompt, messages=plain_messages(prompt.messages), tools=(), options=options)
            return replace(await self._model.reply(plain, on_text, on_reasoning), state=None)

        tools = await self._described.get(prompt.tools, (choice, options.get("response_format")))
        options["response_format"] = tools.response_format
        decoder = AnswerDecoder()
        texts: list[str] = []

        def on_json(piece: str) -> None:
            if tools.answers_in_text and (text := decoder.feed(piece)):
                texts.append(text)
                on_text(text)

        messages = plain_messages(prompt.messages, tools.instructions)
        plain = replace(prompt, messages=messages, tools=(), options=options)
        reply = replace(await self._model.reply(plain, on_json, on_reasoning), state=None)
        if not decoder.began:
            reply = _read_whole(reply)
            if choice in (None, "auto") and _repeats_itself(prompt, reply):
                # Small models go round in this circle until the step budget ends.
                closing = replace(prompt, options=prompt.options | {"tool_choice": "none"})
                try:
                    answer = await self.reply(closing, on_text)
                except ModelError as error:
                    error.billed = Reply(usage=reply.usage + (error.billed or Reply()).usage)
                    raise
                return replace(answer, usage=answer.usage + reply.usage)
            if reply.text:
                on_text(reply.text)
            return reply
        text = "".join(texts)
        if not (reply.truncated or decoder.ended):
            raise malformed("was cut off before its end", reply)
        return replace(reply, text=text)


class AnswerDecoder:
    """Decodes the text of `{"answer": "…"}` while the model is still writing it."""

    def __init__(self) -> None:
        self.began = False
        self.ended = False
        self._held = ""

    def feed(self, piece: str) -> str:
        """The answer's text that this piece completes."""
        if self.ended or (not self.began and len(self._held) > _MAX_OPENING_CHARS):
            return ""
        held, position = self._held + piece, 0
        if not self.began:
            if (opening := _OPENING.match(held)) is None:
                self._held = held
                return ""
            self.began, position = True, opening.end()
        texts = []
        while whole := _WHOLE.match(held, position):
            texts.append(_DECODER.decode(f'"{whole[0]}"'))
            position = whole.end()
            self.ended = held.startswith('"', position)
            rest = held[position : position + _LONGEST_ESCAPE]
            bad = _BAD_ESCAPE.match(held, position)
            if bad is None or (len(rest) < _LONGEST_ESCAPE and '"' not in rest):
                break
            texts.append("\ufffd" if bad[1] else "\\")
            position = bad.end()
        self._held = held[position:]
        return "".join(texts)


def _repeats_itself(prompt: Prompt, reply: Reply) -> bool:
    """Whether the reply is the very call whose result the model has just been given."""
    match prompt.messages[-2:], reply.calls:
        case (Message(calls=(last,)), Message(role="tool")), (call,):
            return (last.name, last.arguments) == (call.name, call.arguments)
    return False


def _read_whole(reply: Reply) -> Reply:
    """A call, or an answer that could not be streamed."""
    try:
        value = json.loads(reply.text.strip().strip("`").removeprefix("json"), strict=False)
        # Half a surrogate pair can be written as an escape, but not stored.
        json.dumps(value, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        value = None
    match value:
        case {"tool": str(name)} if name:
            arguments = json.dumps(value.get("arguments", {}), ensure_ascii=False)
            return replace(reply, text="", calls=(Call(new_call_id(), name, arguments),))
        case {"answer": None}:
            return replace(reply, text="")
        case {"answer": answer}:
            text = answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
            return replace(reply, text=text)
    if reply.truncated or not reply.text.strip():
        return replace(reply, text="")
    fault = "is not the JSON that was asked for. Check that the server supports `response_format`"
    raise malformed(fault, reply)
