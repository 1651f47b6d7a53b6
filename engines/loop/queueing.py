"""The rules of a conversation's queue: what `on_busy` does, what a cancel stops, and who resumes a wait."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from engines.loop.inputs import Input, Resumption, UserMessage
from engines.loop.submissions import Rejected, Submission
from engines.loop.turn import CANCELLED, Ending
from engines.loop.values import Caller, Outcome
from engines.loop.waits import Wait, WaitKind


@dataclass(frozen=True, slots=True)
class PendingTurn:
    id: str
    caller: Caller
    input: Input
    running: bool
    cancel_requested: bool


def to_interrupt(
    submission: Submission, busy: bool, pending: Callable[[], Sequence[PendingTurn]]
) -> list[PendingTurn]:
    """The turns to cancel, of those that are pending, before a submission joins the queue."""
    if busy and submission.on_busy == "reject":
        raise Rejected("busy", "The conversation is busy with an earlier turn.")
    # A decision that waits its turn stays, as do other senders' turns.
    turns = pending() if busy and submission.on_busy == "interrupt" else ()
    own = [turn for turn in turns if turn.caller.sender == submission.caller.sender]
    return [turn for turn in own if turn.running or isinstance(turn.input, UserMessage)]


def is_wake_up(given: Input) -> bool:
    """Whether the model asked for this turn. It then counts against no limit that could refuse a person."""
    return isinstance(given, Resumption) and given.resolutions[0].wait.kind is WaitKind.WAKE


def is_firing(given: Input) -> bool:
    """Whether a schedule sent it. Like a wake-up, it counts against no limit that could refuse a person."""
    return isinstance(given, UserMessage) and given.schedule is not None


def check_queue(count: int, limit: int) -> None:
    if count >= limit:
        why = f"The conversation already has {count} unfinished turns (AGENT_MAX_QUEUED_TURNS)."
        raise Rejected("queue_full", why)


def check_cancel(owner: Caller, by: Caller) -> None:
    # It would close another's waits, and undo their calls in their name.
    if owner.sender != by.sender:
        raise Rejected("forbidden", "Only the sender whose turn this is may cancel it.")


def ending_on_cancel(turn: PendingTurn) -> Ending | None:
    """The ending of a cancelled turn that has nothing to undo, and so need not wait for its place."""
    if turn.running or not isinstance(turn.input, UserMessage):
        return None
    return Ending("", Outcome("The turn was cancelled.", CANCELLED))


def wait_to_cancel(left_open: Sequence[Wait]) -> Wait | None:
    """The wait whose resumption undoes an ended turn's saga. The others are only withdrawn."""
    return next((wait for wait in left_open if wait.kind is not WaitKind.WAKE), None)


def resumed_as(wait: Wait, by: Caller | None, saga_id: str) -> tuple[Caller, str | None]:
    """The caller of the turn that resumes from a wait, and the saga that it continues, if any."""
    # If the owner is here again, today's roles count.
    caller = by if by and by.is_same_person(wait.owner) else wait.owner
    # What goes wrong days later, after a wake-up, must not undo what was settled before it.
    return caller, None if wait.kind is WaitKind.WAKE else saga_id
