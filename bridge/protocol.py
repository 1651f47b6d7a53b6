"""The agent protocol: what a pod agent says (up), what it is told (down), and on which subjects."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import ConfigDict, Field, TypeAdapter

from bridge.wire import BadMessage, Percent, Seq, WireModel, decode, validate

AGENT_TEXT = "agent-text"
"""The stage of a `progress` message that is a piece of the answer."""
REMOTE_CONTROL_URL = "remote-control-url"
"""The stage of a `progress` message that is a link to the agent's session."""
CREDENTIALS_DIR = "AGENT_NATS_CREDENTIALS_DIR"
"""The variable that names the folder with a process's credentials for NATS."""
CANCELS = "orchestrator.cancels"
"""The subject on which the service's processes tell one another of a cancelled turn."""


class Ready(WireModel):
    type: Literal["ready"] = "ready"


class ProgressMessage(WireModel):
    type: Literal["progress"] = "progress"
    message: str
    stage: str | None = None
    pct: Percent | None = None


class Warned(WireModel):
    type: Literal["warning"] = "warning"
    message: str


class Reply(WireModel):
    """The agent's answer if `final`, and otherwise a question."""

    type: Literal["reply"] = "reply"
    message: str
    final: bool
    result: Any = None


class Failed(WireModel):
    type: Literal["failed"] = "failed"
    code: str
    message: str


class ToolCall(WireModel):
    type: Literal["tool_call"] = "tool_call"
    callId: str
    tool: str
    input: str


class TunnelEvent(WireModel):
    type: Literal["opencode_event"] = "opencode_event"
    event: Any = None


class TunnelResponse(WireModel):
    type: Literal["opencode_response"] = "opencode_response"
    requestId: str
    status: int
    body: Any = None


class SessionIdle(WireModel):
    type: Literal["session_idle"] = "session_idle"
    liveUntil: str


class SessionEnded(WireModel):
    type: Literal["session_ended"] = "session_ended"
    reason: str


class Prompt(WireModel):
    type: Literal["prompt"] = "prompt"
    message: str


class Cancel(WireModel):
    type: Literal["cancel"] = "cancel"
    reason: str | None = None


class Signal(WireModel):
    type: Literal["signal"] = "signal"
    name: str
    data: Any = None


class ReplyAck(WireModel):
    type: Literal["reply_ack"] = "reply_ack"
    ackSeq: Seq


class ToolResult(WireModel):
    type: Literal["tool_result"] = "tool_result"
    callId: str
    ok: bool
    result: Any = None
    error: str | None = None


class TunnelRequest(WireModel):
    type: Literal["opencode_request"] = "opencode_request"
    requestId: str
    method: str
    path: str
    body: Any = None


Up = (
    Ready
    | ProgressMessage
    | Warned
    | Reply
    | Failed
    | ToolCall
    | TunnelEvent
    | TunnelResponse
    | SessionIdle
    | SessionEnded
)
Down = Prompt | Cancel | Signal | ReplyAck | ToolResult | TunnelRequest
Body = TypeVar("Body", Up, Down)


class SendResult(Enum):
    """What the broker let us know about a message that we sent."""

    HEARD = "heard"
    """Somebody was subscribed."""
    UNHEARD = "unheard"
    """The message provably reached nobody."""
    UNKNOWN = "unknown"
    """The connection broke while the message was on its way."""
    TOO_LARGE = "too_large"


@dataclass(frozen=True, slots=True)
class Numbered(Generic[Body]):
    seq: int
    body: Body
    ts: str = ""


class _Envelope(WireModel):
    agent_run_id: str
    """The run's id. It is never compared, since the subject identifies the run."""
    seq: Seq
    ts: str


_LAZY = ConfigDict(defer_build=True)
_ENVELOPE = TypeAdapter(_Envelope)
_UP: TypeAdapter[Up] = TypeAdapter(Annotated[Up, Field(discriminator="type")], config=_LAZY)
_DOWN: TypeAdapter[Down] = TypeAdapter(Annotated[Down, Field(discriminator="type")], config=_LAZY)


def parse_up(data: bytes) -> Numbered[Up]:
    """Parse an agent's message. Whatever the bytes, this raises only `bridge.wire.BadMessage`."""
    value = decode(data)
    envelope = validate(_ENVELOPE, value)
    return Numbered(envelope.seq, validate(_UP, value), envelope.ts)


def call_id_in(data: bytes) -> str | None:
    """The id of a `tool_call` that is too faulty to parse, whose sender still waits for an answer."""
    with suppress(BadMessage):
        match decode(data):
            case {"type": "tool_call", "callId": str(call_id)}:
                return call_id
    return None


def parse_down(data: bytes) -> Numbered[Down]:
    value = decode(data)
    return Numbered(validate(_ENVELOPE, value).seq, validate(_DOWN, value))


def encode(run_id: str, seq: int, body: Up | Down) -> bytes:
    ts = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    # An agent discards the whole message if an optional field is null.
    fields = {name: value for name, value in body if value is not None}
    message = {"agent_run_id": run_id, "seq": seq, "ts": ts, **fields}
    return json.dumps(message, ensure_ascii=False, allow_nan=False).encode(errors="replace")


def up_subject(prefix: str, run_id: str) -> str:
    return f"{prefix}.{run_id}.up"


def down_subject(prefix: str, run_id: str) -> str:
    return f"{prefix}.{run_id}.down"


def turn_subject(turn_id: str) -> str:
    return f"orchestrator.turns.{turn_id}"


def deliveries_subject(consumer: str) -> str:
    """Where JetStream delivers what runs have said."""
    return f"orchestrator.runs.{consumer}"


def callback_subject(run_id: str) -> str:
    return f"callbacks.{run_id}"
