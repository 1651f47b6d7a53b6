"""The events that a tool reports, by HTTP callback, on NATS or as lines of output."""

import hashlib
import hmac
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, TypeAdapter

from bridge.wire import Percent, Seq, WireModel, as_text, decode, validate


class _Event(WireModel):
    job_id: str
    """An id that the tool invents, which therefore never identifies a run."""
    seq: Seq
    ts: str


class Accepted(_Event):
    type: Literal["accepted"]
    url: str = ""


class Progressed(_Event):
    type: Literal["progress"]
    stage: str
    pct: Percent | None = None
    message: str | None = None

    @property
    def text(self) -> str:
        line = f"{self.stage}: {self.message}" if self.message else self.stage
        return line if self.pct is None else f"{line} ({self.pct:.0f}%)"


class Warned(_Event):
    type: Literal["warning"]
    message: str

    @property
    def text(self) -> str:
        return f"Warning: {self.message}"


class Artifact(WireModel):
    uri: str
    sha256: str
    bytes: int = Field(ge=0)
    content_type: str


class Succeeded(_Event):
    type: Literal["succeeded"]
    result: Any = None
    artifacts: Annotated[list[Artifact], Field(fail_fast=True)] | None = None

    @property
    def text(self) -> str:
        """The result, with any continuation marker still on it, then a line for each artifact."""
        lines = [f"Artifact: {a.uri} ({a.content_type}, {a.bytes} bytes)" for a in self.artifacts or ()]
        return "\n".join([as_text(self.result), *lines])


class Failed(_Event):
    type: Literal["failed"]
    code: str
    message: str


ToolEvent = Accepted | Progressed | Warned | Succeeded | Failed

_EVENTS: TypeAdapter[ToolEvent] = TypeAdapter(
    Annotated[ToolEvent, Field(discriminator="type")], config=ConfigDict(defer_build=True)
)


def parse_event(data: bytes | str) -> ToolEvent:
    """Parse one event. Whatever the bytes, this raises only `bridge.wire.BadMessage`."""
    return validate(_EVENTS, decode(data))


def sign(secret: str, body: bytes) -> str:
    """The value of the `x-signature` header."""
    return "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()


def is_signed(secret: str, body: bytes, signature: str | None) -> bool:
    return hmac.compare_digest(sign(secret, body).encode(), (signature or "").encode())
