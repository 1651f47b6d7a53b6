"""A reply made ready for any wire format, and its delivery at the pace that the script asks for."""

import asyncio
import json
import re
from dataclasses import dataclass
from enum import Enum, auto

from aiohttp import web

from e2e.harness.replies import Reply


class Cue(Enum):
    """What a stream yields between its frames."""

    WORD = auto()
    """The next frame holds a word of the text."""
    CALLS = auto()
    """The text is over."""
    END = auto()
    """Only the finish reason and the usage are left."""


@dataclass
class ToolCall:
    id: str
    name: str
    arguments: str

    @property
    def parsed(self):
        """The arguments as an object, or None if they are not one."""
        try:
            value = json.loads(self.arguments)
        except ValueError:
            return None
        return value if isinstance(value, dict) else None

    @property
    def fragments(self):
        if self.arguments.startswith("{}{"):  # Some servers send an empty object first.
            return ["{}", self.arguments[2:]]
        size = len(self.arguments) // 3 + 1
        return [self.arguments[start : start + size] for start in range(0, len(self.arguments), size)]

    @property
    def as_chat(self):
        function = {"name": self.name, "arguments": self.arguments}
        return {"id": self.id, "type": "function", "function": function}


@dataclass
class Answer:
    reply: Reply
    calls: list[ToolCall]
    reasoning: str | None
    refusal: bool

    @property
    def text(self):
        return self.reply.text

    @property
    def finish(self):
        return self.reply.finish or ("tool_calls" if self.calls else "stop")

    @property
    def reasoning_tokens(self):
        return len(words(self.reasoning or ""))

    @property
    def tokens(self):
        arguments = sum(len(call.arguments) // 4 + 1 for call in self.calls)
        return self.reasoning_tokens + len(words(self.text)) + arguments


def words(text):
    return re.findall(r"\s*\S+|\s+", text)


def sse(data, event=None):
    name = f"event: {event}\n" if event else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()


def chat_message(role, texts, calls=()):
    """A message of another API, in the form of chat completions."""
    message = {"role": role, "content": "\n".join(texts) if texts or not calls else None}
    return {**message, "tool_calls": [call.as_chat for call in calls]} if calls else message


def chat_tool(name, description, parameters):
    return {"name": name, "description": description or "", "parameters": parameters}


async def send_whole(http, reply, body):
    await asyncio.sleep(reply.pace * len(words(reply.text)))
    await _released(reply)
    if reply.drop:
        http.transport.close()
    return web.json_response(body)


async def send_stream(http, reply, frames, content_type):
    response = web.StreamResponse(headers={"Content-Type": content_type})
    await response.prepare(http)
    for frame in frames:
        if frame is Cue.END:
            break
        if frame is Cue.WORD:
            if reply.pace:
                await asyncio.sleep(reply.pace)
            await response.write(next(frames))
        if isinstance(frame, Cue):
            await _released(reply)
        else:
            await response.write(frame)
    if reply.drop:
        http.transport.close()
    else:
        await response.write_eof(b"" if reply.unfinished else b"".join(frames))
    return response


async def _released(reply):
    while reply.hold and not reply.hold.is_set():
        await asyncio.sleep(0.01)
