"""An answer that comes after its question has lapsed. It must never be taken for a new request."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from engines.loop.inputs import UserMessage
from engines.loop.replies import NO, YES, Meaning, interpret, typed_text, words_of
from engines.loop.submissions import Submission
from engines.loop.values import Message, Outcome
from engines.loop.waits import Closing, Wait, WaitKind

MAX_QUOTED_CHARS = 400


def meant_for(submission: Submission, lapsed: Sequence[Wait]) -> Wait | None:
    """The wait that this message would have closed, had it still been open."""
    message, is_event = submission.message, submission.is_event
    if message.content is None or submission.tool_results or (message.route and is_event):
        return None
    if submission.answerable is not None:  # Its client has said what it answers.
        return None
    # A late "yes" to the model's own call reaches a model that knows what became of that call.
    lapsed = [wait for wait in lapsed if wait.kind is WaitKind.QUESTION or (wait.run_id and not is_event)]
    meant = interpret(typed_text(submission), submission.caller, lapsed, [wait.id for wait in lapsed])
    return meant[0] if meant else None


def gets_a_notice(submission: Submission, wait: Wait) -> bool:
    """Whether a late answer gets a notice, and no model or agent. It does unless it may be a new request."""
    keyword, *rest = words_of(typed_text(submission))
    is_decision = keyword in YES | NO and rest in ([], [wait.id])
    unaware = submission.is_event or not submission.sees_every_turn
    return is_decision or bool(submission.message.route or (wait.run_id and unaware))


def revised(
    meaning: Meaning,
    submission: Submission,
    wait: Wait,
    outcome: Outcome | None,
    in_last_reply: Callable[[], set[str]],
) -> tuple[Meaning, UserMessage]:
    """What a late answer means, and its turn's input. `outcome` is that of the pod agent that had waited."""
    if meaning.answers:
        shown = set(submission.wait_ids) if submission.shows_last_reply else in_last_reply()
        # It closes an open wait instead, unless that is a newer question which its sender was never shown.
        if meaning.closing is not Closing.ANSWERED or meaning.answers.keys() <= shown:
            return meaning, submission.message
    message = _message_for(submission, wait, outcome)
    return replace(meaning, answers={}) if message.notice else meaning, message


def _message_for(submission: Submission, wait: Wait, outcome: Outcome | None) -> UserMessage:
    message, is_question = submission.message, wait.kind is WaitKind.QUESTION
    what = f'The question "{wait.text[:MAX_QUOTED_CHARS]}"' if is_question else f"The call to `{wait.tool}`"
    if not gets_a_notice(submission, wait):
        # A pod agent's question is in no transcript, so the model could not tell what this answers.
        hint = f"({what} was left unanswered when its agent ended. An answer to it is no new request.)"
        hints = (Message("assistant", hint),) if wait.run_id else ()
        return replace(message, history=(*message.history, *hints))
    sentences = [f"{what} no longer awaits an answer, so nothing was done with your message."]
    if outcome and not outcome.ok:
        cause = outcome.text.partition("\n")[0][:MAX_QUOTED_CHARS]
        sentences.append(f"The agent that asked has ended ({outcome.code}): {cause}")
    sentences.append("To start again, say in full what should be done.")
    return replace(message, route=None, notice="\n\n".join(sentences))
