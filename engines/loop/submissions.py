"""A submission: a client's request for a turn, in the one form that every protocol gives it."""

from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Literal

from engines.loop.inputs import UserMessage
from engines.loop.turn import Ending
from engines.loop.values import Caller, Message
from engines.loop.waits import WaitKind

OnBusy = Literal["enqueue", "reject", "interrupt", "steer"]
HISTORY_PREFIX = "history:"
"""The start of a fingerprint that is a digest of a client's history, and not of one request."""
SHOWN_CALL = "shown-"
"""The start of the id that a call of ours has in a history, if a client was shown it and resends it."""


class Rejected(Exception):
    """The conversation's state does not allow a submission or a cancel. The client is given `code`."""

    def __init__(self, code: Literal["busy", "queue_full", "forbidden", "invalid_request"], why: str) -> None:
        super().__init__(why)
        self.code = code


@dataclass(frozen=True, slots=True)
class RequestInfo:
    """What is known of the request that brought a turn's input."""

    request_key: str | None = None
    fingerprint: str | None = None
    trace: str | None = None
    has_record: bool = False
    """The sender will read the reply from the turn's record, so a chat need not repeat it."""
    is_retry: bool = False
    """The client says that it has sent this very request before."""
    history: str | None = None
    """A digest of the request's messages, by which the next request of a stateless chat finds this turn."""
    message_key: str | None = None
    """What `request_key` begins with on every attempt, if the client names its messages and its attempts."""


@dataclass(frozen=True, slots=True)
class Exchange:
    """A user's message in the client's history, and what the client shows in reply."""

    fingerprint: str
    reply: str
    end: int
    """The number of messages in the history, up to the end of the reply."""
    turn_ids: frozenset[str] = frozenset()
    """The turns that the reply comes from, if the client keeps their ids. Their text need not match."""


@dataclass(frozen=True, slots=True)
class Submission:
    caller: Caller
    session_id: str | None
    message: UserMessage
    request: RequestInfo = field(default_factory=RequestInfo)
    on_busy: OnBusy = "enqueue"
    is_event: bool = False
    sees_every_turn: bool = False
    """The sender reads the conversation's records, and so has also seen the turns that it did not ask for."""
    typed_text: str | None = None
    """The text that the person typed, if the client wrapped it in other text."""
    wait_ids: tuple[str, ...] = ()
    """The waits named in the reply that a stateless client is answering."""
    tool_results: dict[str, str] = field(default_factory=dict)
    """The results of the client's own tools, by wait id."""
    client_history: tuple[Message, ...] = ()
    """A stateless client's history. It seeds a new conversation, and is ignored in one that exists."""
    exchanges: tuple[Exchange, ...] | None = None
    """`client_history` as exchanges, if it is the truth. A conversation that exists is made to match it."""
    may_be_trimmed: bool = False
    """The client may send only the end of its history, so only what follows a reply in common is dropped."""
    is_stateless: bool = False
    """The client names no conversation, and will send these messages again with its next."""
    answerable: tuple[str, ...] | None = None
    """The only waits that the message may close. With some it must close one, and with none it is new."""
    names_provider_files: bool = False
    """A `file_id` that is not of our form names a file at the model's provider, and is passed on."""

    @property
    def steers(self) -> bool:
        # A client that edits its history drops whole turns, and could not drop a message from within one.
        return self.on_busy == "steer" and self.exchanges is None

    @property
    def shows_last_reply(self) -> bool:
        """Whether the request holds the reply that it follows, so that `wait_ids` are all that it answers."""
        if self.may_be_trimmed:
            after_greeting = dropwhile(lambda each: each.role != "user", self.client_history)
            return any(each.role != "user" for each in after_greeting)
        return self.session_id is None or self.exchanges is not None


def without_spaces(text: str) -> str:
    """Text in the form in which it is compared, since clients trim and rejoin what they were sent."""
    # In slices, since a list of all the words takes twenty times the text's memory.
    return "".join(["".join(text[at : at + 65536].split()) for at in range(0, len(text), 65536)])


def is_whole_reply(shown: str, ending: Ending) -> bool:
    """Whether the client shows this very reply, alone or after the rule that ends the missed replies."""
    shown, said = without_spaces(shown), without_spaces(ending.result)
    # A takeover's notice can also follow the words that it cut short.
    ends_with_it = shown.endswith(said if ending.awaits_person else f"---{said}")
    return ending.failure is None and (shown == said or ends_with_it)


def is_reply(shown: str, ending: Ending) -> bool:
    """Whether the client shows this reply. Its user may have rewritten it, or chosen another version."""
    if any(wait.kind is WaitKind.CLIENT_TOOL or wait.id in shown for wait in ending.announced):
        return True
    shown, said = without_spaces(shown), without_spaces(ending.result)
    # Missed replies can come before it, and the user can stop it halfway.
    return shown.endswith(said) or said.startswith(shown)
