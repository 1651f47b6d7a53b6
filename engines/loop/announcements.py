"""How a wait is put to the model and to the user."""

import json
from dataclasses import replace

from engines.loop.turn import Ending
from engines.loop.values import Outcome
from engines.loop.waits import Wait, WaitKind

WAITING = (
    "Waiting: this call cannot finish until a person responds, and they have been asked. "
    "Do not make it again. Its outcome will appear later, as the result of a repeat of the call."
)
NOT_RUN = Outcome("The user's program moved on without running this call.", "not_run")
_STILL_UNLINKED = 'An account has yet to be linked. Reply "link" to be shown how.'
_LATER_QUESTION = "Answer this in a message of its own: after those above, or beginning with the id."
_AFTER_THE_PERSON = "You can reply to what follows once the person has handed the conversation back."


def announce(waits: tuple[Wait, ...], awaits_person: bool = False) -> str:
    # After messages to the person, a bare word no longer follows this reply.
    alone = sum(wait.kind is WaitKind.APPROVAL for wait in waits) == 1 and not awaits_person
    text = _announce_all(waits, alone)
    return f"{_AFTER_THE_PERSON}\n\n{text}" if text and awaits_person else text


def without_announcement(ending: Ending) -> str:
    return ending.result.removesuffix(announce(ending.announced, ending.awaits_person))


def remind(waits: tuple[Wait, ...]) -> str:
    """Announce earlier turns' waits again. A bare "yes" decides none of those."""
    # How to link an account is for its owner alone, and a reminder is kept as any other text is.
    shown = (replace(wait, text=_STILL_UNLINKED) if wait.kind is WaitKind.LINK else wait for wait in waits)
    return _announce_all(tuple(shown), alone=False)


def taken_over(agent: str, turn_id: str) -> str:
    """The reply of a turn that has passed its answer to an agent, which a later turn now follows."""
    return (
        f"That is recorded. `{agent}` goes on in a later turn, since another of its waits has closed "
        f"meanwhile. Its reply will be there. (turn: {turn_id})"
    )


def _announce_all(waits: tuple[Wait, ...], alone: bool) -> str:
    question = next((wait for wait in waits if wait.kind is WaitKind.QUESTION), None)
    return "\n\n".join(filter(None, (_announce(wait, alone, wait is question) for wait in waits)))


def _announce(wait: Wait, alone: bool, is_first_question: bool) -> str:
    match wait.kind:
        case WaitKind.APPROVAL:
            if wait.approver_roles:
                how = f"Someone else with the role {' or '.join(wait.approver_roles)} must decide."
            elif alone:
                how = 'Reply "approve" or "deny".'
            else:
                how = 'Reply "approve" or "deny", followed by the id.'
            what = f"`{wait.tool}` with `{show(wait.arguments)}`"
            return f"Waiting for approval to run {what}. {how} (id: {wait.id})"
        case WaitKind.QUESTION:
            how = "Your next message is the answer." if is_first_question else _LATER_QUESTION
            return f"{wait.text}\n\n({how} id: {wait.id})"
        case WaitKind.LINK:
            return f"{wait.text}\n\n`{wait.tool}` will then run by itself. (id: {wait.id})"
        case WaitKind.CLIENT_TOOL | WaitKind.WAKE:
            return ""


def show(value: object) -> str:
    """JSON in which nothing is invisible, reorders the line or ends a Markdown code span."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(
        "\\u0060" if char == "`" else char if char.isprintable() else json.dumps(char)[1:-1] for char in text
    )
