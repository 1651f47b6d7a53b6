"""What a submission means: a new message, the results of client-run tools, a decision or an answer."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

from engines.loop.announcements import NOT_RUN
from engines.loop.inputs import Input, RunEvent, UserMessage
from engines.loop.submissions import Rejected, Submission
from engines.loop.tasks import RequestOptions
from engines.loop.values import Caller, Message
from engines.loop.waits import WAIT_ID, Closing, Wait, WaitKind

YES = {"approve", "approved", "yes", "y", "ok", "okay", "allow", "allowed", "confirm", "confirmed"}
NO = {"deny", "denied", "no", "n", "reject", "rejected", "cancel", "cancelled", "stop", "disallow"}
UNMISTAKABLE = {"approve": Closing.APPROVED, "deny": Closing.DENIED}
"""The words that follow a reminder. A "yes" may be meant for what the model said above it."""
LINK = re.compile(r"link(-[0-9a-f]{20})?")
"""The keyword that asks for a new prompt. With its suffix, it is the code that confirms a link."""
_ADDRESSED = re.compile(rf"\s*({WAIT_ID.pattern})(?:[:,]\s*|\s+)(?=\S)")
"""The start of an answer that names its question."""
_AS_SHOWN = re.compile(rf'["“]?(approve|deny)["”]?(?:[\s,.:]+\(?(?:id:?\s*)?({WAIT_ID.pattern})\)?)?')
"""A decision with the quotes or the "(id: …)" of the reply that it was copied from."""
NO_ANSWER = "Your message answers nothing that is awaited from you, so nothing was done with it."
_UNAWAITED = "The tool results answer no call that this conversation awaits."


@dataclass(frozen=True, slots=True)
class Meaning:
    withdrawn: Sequence[Wait] = ()
    """The client-run tools that the client has moved on from, so that the model must not wait for them."""
    late_results: dict[str, str] = field(default_factory=dict)
    """The results, by wait id, that go before a new message in place of the withdrawn calls'."""
    answers: dict[str, str] = field(default_factory=dict)
    """The texts, by wait id, of the waits that close and resume. With none, this is a new message."""
    closing: Closing = Closing.ANSWERED
    setup: RequestOptions | None = None
    said: str = ""


def first_message(submission: Submission) -> UserMessage:
    """The message that starts a conversation, with the history that its client has."""
    message = replace(submission.message, history=submission.message.history or submission.client_history)
    if message.content is None and not message.history:
        raise Rejected("invalid_request", _UNAWAITED)
    return message


class PastTurn(NamedTuple):
    id: str
    unseen: bool
    listened: bool
    finished_at: float | None


def last_reply(turns: list[PastTurn], input_of: Callable[[str], Input], sees_every_turn: bool) -> set[str]:
    """The turns of the reply that a message follows, from the newest. A bare "yes" decides their waits."""

    def came_unasked(turn: PastTurn) -> bool:
        given = input_of(turn.id)
        if isinstance(given, UserMessage):
            return given.schedule is not None
        return isinstance(given, RunEvent) or not (given.said or given.setup)

    # An "ok" from someone who is back from linking an account must not approve what came up meanwhile.
    if not turns or (turns[0].unseen and not sees_every_turn and came_unasked(turns[0])):
        return set()
    earlier = turns[1:] if turns[0].finished_at is not None else []
    missed = takewhile(lambda turn: not (turn.unseen or turn.listened) and came_unasked(turn), earlier)
    return {turn.id for turn in (turns[0], *missed)}


def meaning_of(
    submission: Submission,
    open_waits: Sequence[Wait],
    in_last_reply: Callable[[], set[str]],
    now: float,
    offered: Callable[[], str | None] = lambda: None,
) -> Meaning:
    """The meaning of a submission to a conversation that exists.

    `in_last_reply` gives the ids of the waits that the last reply announced, and `offered` that of the
    earlier approval which it showed again.
    """
    caller, message, results = submission.caller, submission.message, submission.tool_results
    waits = [wait for wait in open_waits if wait.deadline > now]
    calls = [wait for wait in waits if wait.kind is WaitKind.CLIENT_TOOL and wait.may_decide(caller)]
    answers = {call.id: results[call.id] for call in calls if call.id in results}
    if answers and (missing := [call.id for call in calls if call.id not in results]):
        raise Rejected("invalid_request", f"These tool calls have no result: {', '.join(missing)}.")
    if message.content is None and not message.history:
        if not answers:
            raise Rejected("invalid_request", _UNAWAITED)
        return Meaning(answers=answers, setup=message.setup)
    if message.keep_through is not None:
        return Meaning(calls)
    new_message = Meaning(calls, answers or {call.id: str(NOT_RUN) for call in calls})
    if submission.answerable is not None:
        named = set(submission.answerable)
        waits = [wait for wait in waits if wait.id in named]

    def no_answer() -> Meaning:
        if submission.answerable:
            raise Rejected("invalid_request", NO_ANSWER)
        return new_message

    # What comes with other messages or results does not follow our reply, so it decides nothing.
    if message.history or answers or not waits or (message.route and submission.is_event):
        return no_answer()
    text, announced = typed_text(submission), set(submission.answerable or in_last_reply())
    if submission.shows_last_reply:
        announced &= set(submission.wait_ids)
    candidates = [wait for wait in waits if wait.kind is WaitKind.QUESTION or not submission.is_event]
    meant = interpret(text, caller, candidates, announced) or _after_reminder(submission, candidates, offered)
    if meant is None:
        return no_answer()
    wait, closing = meant
    answer = text[addressed.end() :] if (addressed := _ADDRESSED.match(text)) else text
    answers = {wait.id: answer if closing in (Closing.ANSWERED, Closing.LINKED) else ""}
    # A gateway's next event says nothing of how the request that waited is to be answered.
    return Meaning(calls, {}, answers, closing, None if submission.is_event else message.setup, text)


def _after_reminder(
    submission: Submission, waits: Sequence[Wait], offered: Callable[[], str | None]
) -> tuple[Wait, Closing] | None:
    keyword, *rest = words_of(typed_text(submission))
    if rest or keyword not in UNMISTAKABLE:
        return None
    wait_id = offered()
    if submission.shows_last_reply and wait_id not in submission.wait_ids:
        return None
    wait = next((each for each in waits if each.id == wait_id and each.may_decide(submission.caller)), None)
    return (wait, UNMISTAKABLE[keyword]) if wait else None


def typed_text(submission: Submission) -> str:
    return submission.typed_text or Message("user", submission.message.content or "").text


def words_of(text: str) -> list[str]:
    """A message's first two words and its rest, in the form in which a decision is matched."""
    text = text.strip().lower().rstrip(".!, ")
    if copied := _AS_SHOWN.fullmatch(text):
        return [*filter(None, copied.groups())]
    return text.split(maxsplit=2) or [""]


def interpret(
    text: str, sender: Caller, open_waits: Sequence[Wait], announced: Collection[str]
) -> tuple[Wait, Closing] | None:
    """The wait that a chat message closes, and how. `announced` are the ids in the reply that it follows."""
    mine = [wait for wait in open_waits if wait.may_decide(sender)]
    keyword, *named = words_of(text)
    decision = Closing.APPROVED if keyword in YES else Closing.DENIED if keyword in NO else None
    approvals = {wait.id: wait for wait in mine if wait.kind is WaitKind.APPROVAL}
    if decision and len(named) == 1 and named[0] in approvals:
        return approvals[named[0]], decision
    links = [wait for wait in reversed(mine) if wait.kind is WaitKind.LINK]
    # Saying so links nothing: the call only goes back to the gate.
    if links and not named and LINK.fullmatch(keyword):
        return next((wait for wait in links if wait.id in announced), links[0]), Closing.LINKED
    questions = [wait for wait in mine if wait.kind is WaitKind.QUESTION]
    if addressed := _ADDRESSED.match(text):  # If that question has closed, no other gets its answer.
        return next(((wait, Closing.ANSWERED) for wait in questions if wait.id == addressed[1]), None)
    # A bare "yes" is as likely to answer a question, and a wrong answer costs less than a wrong approval.
    if questions:
        return next((wait for wait in questions if wait.id in announced), questions[0]), Closing.ANSWERED
    shown = [wait.id for wait in open_waits if wait.kind is WaitKind.APPROVAL and wait.id in announced]
    if decision and not named and len(shown) == 1 and shown[0] in approvals:
        return approvals[shown[0]], decision
    return None
