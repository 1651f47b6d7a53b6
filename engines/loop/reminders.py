"""While the user has an approval to decide or a question to answer, each reply to them says so.

The id in a reminder is also what leads a stateless client's next message back to the wait.
"""

from dataclasses import dataclass, replace

from engines.loop import announcements
from engines.loop.inputs import UserMessage
from engines.loop.turn import Turn
from engines.loop.waits import Wait, WaitKind

MAX_REMINDED = 3
MAX_REPEATED_CHARS = 1000


@dataclass(frozen=True, slots=True)
class Reminder:
    text: str = ""
    offered: str | None = None
    """The approval that it shows whole and alone, so that "approve" or "deny" needs no id."""


def for_reply(turn: Turn, announced: tuple[Wait, ...]) -> Reminder:
    """What follows a turn's reply about the waits that earlier turns have left open."""
    progress = turn.progress
    if not (turn.awaited and _answers_a_person(turn)) or progress.failure or turn.taken_over:
        return Reminder()
    if any(wait.kind is WaitKind.CLIENT_TOOL for wait in announced):  # The reply is yet to come.
        return Reminder()
    ended = {each.run_id for each in progress.milestones if each.kind == "tool_finished"}
    left = [wait for _, wait in turn.awaited if wait.run_id not in ended]
    approvals = _of_approvals(turn, [wait for wait in left if wait.kind is WaitKind.APPROVAL], announced)
    question = _of_question(turn, [wait for wait in left if wait.kind is WaitKind.QUESTION], announced)
    return replace(approvals, text="\n\n".join(filter(None, (approvals.text, question))))


def _of_question(turn: Turn, left: list[Wait], announced: tuple[Wait, ...]) -> str:
    """Ask again the one that the next message will answer, as the oldest is unless this reply asks anew."""
    if not left or any(wait.kind is WaitKind.QUESTION for wait in announced):
        return ""
    oldest, progress = left[0], turn.progress
    if any(oldest.id in text for text in (progress.said, *progress.notes)):
        return ""
    text = oldest.text if len(oldest.text) <= MAX_REPEATED_CHARS else f"{oldest.text[:MAX_REPEATED_CHARS]}…"
    return announcements.remind((replace(oldest, text=f"Still waiting for your answer: {text}"),))


def _of_approvals(turn: Turn, left: list[Wait], announced: tuple[Wait, ...]) -> Reminder:
    progress = turn.progress
    # A graph that waits has said so itself.
    untold = [wait for wait in left[-MAX_REMINDED:] if announcements.remind((wait,)) not in progress.said]
    # A bare word would go to a question, or to what this reply announces. JSON shows the user nothing.
    is_contested = announced or turn.open_waits.get(WaitKind.QUESTION) or progress.setup.wants_json
    if len(left) == 1 and not is_contested and _is_short(left[0]):
        return Reminder(_line(left[0], "") if untold else "", left[0].id)
    lines = [_line(wait, ", followed by the id") for wait in untold]
    if earlier := len(left[:-MAX_REMINDED]):
        lines.append(f"Earlier calls that also await your approval: {earlier}.")
    return Reminder("\n\n".join(lines))


def _answers_a_person(turn: Turn) -> bool:
    progress = turn.progress
    is_compaction = isinstance(turn.input, UserMessage) and turn.input.compact
    return progress.fresh_setup and progress.setup.decides_in_words and not is_compaction


def _is_short(wait: Wait) -> bool:
    return len(announcements.show(wait.arguments)) <= MAX_REPEATED_CHARS


def _line(wait: Wait, with_id: str) -> str:
    given = f"`{announcements.show(wait.arguments)}`" if _is_short(wait) else "the arguments shown earlier"
    how = f'Reply "approve" or "deny"{with_id}.'
    return f"Still waiting for approval to run `{wait.tool}` with {given}. {how} (id: {wait.id})"
