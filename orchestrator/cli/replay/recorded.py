"""A recorded conversation as replay needs it, whether it came from the store or from a file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from engines.loop.announcements import WAITING
from engines.loop.arguments import parse_arguments
from engines.loop.files import with_labels
from engines.loop.tasks import RequestOptions
from engines.loop.values import Call, Caller, Json, Message


@dataclass(eq=False)
class RecordedCall:
    call: Call
    result: str
    """The result as the model read it."""
    round: int
    """Which reply of its model made the call."""
    needed_approval: bool | None = None
    """Whether it waited for an approval, or None if the recording does not say."""
    inner: "list[RecordedCall] | None" = None
    """The calls of the sub-agent that it went to, if those were recorded."""

    @property
    def is_waiting(self) -> bool:
        return self.result == WAITING


@dataclass(frozen=True)
class RecordedTurn:
    """A message, and all that followed from it. An approval or an answer does not start another."""

    number: int
    history: Sequence[Message]
    """All that was said before the model was first asked, ending in what it was to answer."""
    calls: list[RecordedCall]
    reply: str | None
    """The model's last words, or None if the recording ends on a wait or a steering message."""
    caller: Caller
    agent: str | None = None
    setup: RequestOptions = field(default_factory=RequestOptions)
    route: Call | None = None
    """The first call, if the request named it and no model chose it."""

    def failed_with(self, code: str) -> bool:
        return (self.reply or "").startswith(f"(I did not finish: {code}.)")


def arguments_of(call: Call) -> Json | str:
    """A call's arguments, or their text if that is not a JSON object."""
    parsed = parse_arguments(call)
    return parsed if isinstance(parsed, dict) else call.arguments


def calls_in(messages: Sequence[Message], complete: Callable[[RecordedCall], None]) -> list[RecordedCall]:
    """The calls with their results. `complete` adds to each what else the recording knows of it."""
    found, asked = list[RecordedCall](), dict[str | None, tuple[Call, int]]()
    for index, message in enumerate(messages):
        asked |= {call.id: (call, index) for call in message.calls}
        if message.role == "tool" and message.call_id in asked:
            call, place = asked.pop(message.call_id)
            found.append(RecordedCall(call, with_labels(message), place))
            complete(found[-1])
    return found


def reply_in(messages: Sequence[Message]) -> str | None:
    return messages[-1].text if messages and messages[-1].role == "assistant" else None
