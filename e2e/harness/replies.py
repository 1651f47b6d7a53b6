"""What the scripted model is asked, and what it can be told to answer."""

import json
import re
import threading
from dataclasses import dataclass, field


@dataclass
class Request:
    """One request that the model received."""

    body: dict
    """The JSON as it was on the wire."""
    headers: dict[str, str]
    at: float
    """When it arrived, by `time.monotonic`."""
    usage: dict | None = None
    """What the model reported for it."""
    abandoned: bool = False
    """The caller hung up before the answer was whole."""
    path: str = ""
    query: dict[str, str] = field(default_factory=dict)
    model: str = ""
    """The model that it names, in its path or its body."""
    messages: list[dict] = field(default_factory=list)
    """The conversation in the form of chat completions, whichever API carried it."""
    tools: dict[str, dict] = field(default_factory=dict)
    """The functions on offer, by name and in order, as the model gets to see them."""
    reasoning: str | None = None
    """What the model thought before it answered, whether or not the caller was shown it."""
    returned: list[str] = field(default_factory=list)
    """The earlier `reasoning` whose state came back intact in this request, in order."""
    cut: bool = False
    """The server dropped part of the prompt, and did not say so."""

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers.items() if key.lower() == name.lower()), "")

    @property
    def text(self) -> str:
        return "\n".join(map(text_of, self.messages))

    @property
    def system(self) -> str:
        return "\n".join(text_of(each) for each in self.messages if each["role"] in ("system", "developer"))

    @property
    def last(self) -> str:
        return text_of(self.messages[-1])

    @property
    def results(self) -> list[str]:
        """The tool results that end the conversation."""
        start = len(self.messages)
        while start and self.messages[start - 1]["role"] == "tool":
            start -= 1
        return [text_of(message) for message in self.messages[start:]]


def text_of(message: dict) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


class Call:
    """A tool call. Pass `raw` for arguments that are not valid JSON."""

    def __init__(self, name: str, raw: str | None = None, /, **arguments):
        self.name = name
        self.arguments = json.dumps(arguments) if raw is None else raw

    def __str__(self) -> str:
        return f"CALL {self.name} {self.arguments}"


def asking_for(*calls: Call) -> str:
    """A message that the unscripted model answers with these calls, however often it is asked."""
    return "\n".join(map(str, calls))


@dataclass
class Reply:
    """Text, calls or both. A bare string, a `Call` or a list of calls stands for one."""

    text: str = ""
    calls: list[Call] = field(default_factory=list)
    finish: str | None = None
    """`length`, `context` or `content_filter`. Each provider says it in its own way."""
    delay: float = 0
    """Seconds before the first byte."""
    pace: float = 0
    """Seconds before each word."""
    hold: threading.Event | None = None
    """The rest is held back, after the first word, until this is set."""
    drop: bool = False
    """The connection breaks after the text and calls, with no finish reason."""
    unfinished: bool = False
    """A stream ends there too, but in good order, as behind a proxy that timed out."""
    reasoning: str | None = None
    """What the model thinks, if the request has it think: by default a unique text, and nothing if empty."""
    redacted: bool = False
    """Claude's thinking comes as a redacted block."""


@dataclass
class Fail:
    status: int = 500
    message: str = "scripted failure"
    code: str | None = None
    retry_after: float | None = None
    type: str | None = None
    """The provider's name for this class of error. By default, its usual one for the status."""
    param: str | None = None
    details: object = None
    """What else the provider puts in the body of this error."""
    headers: dict[str, str] = field(default_factory=dict)
    in_stream: bool = False
    """A streamed request gets 200, and then this error as an event."""


@dataclass
class Refuse:
    """A content refusal, in the `refusal` field."""

    text: str = "I cannot help with that."


@dataclass
class Stall:
    """No answer, until the caller hangs up."""


@dataclass
class Nonsense:
    """A 200 with this body."""

    body: str = "<html>It works!</html>"
    content_type: str = "text/html"


def unscripted(request: Request) -> Reply:
    """Repeats tool results, makes the calls that `asking_for` wrote, and otherwise echoes."""
    if request.results:
        return Reply("\n".join(request.results))
    if wanted := re.findall(r"^CALL (\S+) (.*)$", request.last, re.MULTILINE):
        return Reply(calls=[Call(name, arguments) for name, arguments in wanted])
    return Reply(f"echo: {request.last}")
