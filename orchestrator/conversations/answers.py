"""Answers to waits that a client names by id: who may give one, and the commit that takes them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from engines.loop.tasks import RequestOptions
from engines.loop.values import Caller, Json
from engines.loop.waits import WAIT_ID, Closing, Wait, WaitKind
from orchestrator.conversations import edits
from orchestrator.errors import Conflict, Forbidden, NotFound, RequestError
from orchestrator.store import held_turns, records, sagas, waits
from orchestrator.store.intake import Accepted
from orchestrator.store.journal import Journal
from orchestrator.store.queue import OPEN
from orchestrator.store.waits import StoredWait

LONGEST_REASON = 10_000


@dataclass(frozen=True, slots=True)
class Answer:
    """What a client says to a wait that it names by its id."""

    approve: bool | None = None
    """The decision on an approval."""
    text: str = ""
    """The answer to a question, the code that confirms a link, or the reason for a decision."""
    arguments: Json | None = None
    """The arguments with which to approve a call."""
    edited: Wait | None = None
    """The approval with those arguments, once they have been checked."""


def check_decider(wait: Wait, caller: Caller) -> None:
    if not wait.may_decide(caller):
        roles = " or ".join(wait.approver_roles)
        who = f"Someone else with the role {roles}" if roles else "The sender who asked"
        raise Forbidden(f"{who} must decide this call.", code="not_yours_to_decide")


def closing_of(wait: Wait, answer: Answer) -> Closing:
    if wait.kind is not WaitKind.APPROVAL:
        return Closing.LINKED if wait.kind is WaitKind.LINK else Closing.ANSWERED
    if answer.approve is None:
        raise RequestError(f"{wait.id} is an approval. Say whether you approve.")
    if len(answer.text) > LONGEST_REASON:
        raise RequestError(f"The reason is longer than the limit of {LONGEST_REASON:,} characters.")
    return Closing.APPROVED if answer.approve else Closing.DENIED


def own_wait(
    connection: Connection, caller: Caller, wait_id: str, session_id: str | None
) -> tuple[StoredWait, str]:
    """A wait of the caller's, and its session, which must be the one that is named, if any."""
    known = waits.get(connection, wait_id) if WAIT_ID.fullmatch(wait_id) else None
    if known and known.wait.owner.subject == caller.subject and known.wait.kind is not WaitKind.WAKE:
        found = sagas.session_of(connection, caller.subject, known.conversation_id)
        if found is not None and session_id in (None, found):
            return known, found
    raise NotFound(f"There is no wait {wait_id[:100]!r} here.")


def take_answers(
    connection: Connection,
    journal: Journal,
    caller: Caller,
    answers: Mapping[str, Answer],
    session_id: str | None,
    setup: RequestOptions | None,
) -> list[Accepted]:
    """Close the caller's waits in one conversation, and give the turns that resume from them, oldest first.

    A wait that is closed already gives its turn too, whoever closed it and however: that turn says what
    happened. If one answer is refused, none is taken. `setup` holds for the last turn that this begins.
    """
    known, turns = [], {}
    for wait_id in answers:
        each, session_id = own_wait(connection, caller, wait_id, session_id)
        known.append(each)
    closings = [_closing(each, caller, answers[each.wait.id]) for each in known]
    last = max((at for at, closing in enumerate(closings) if closing), default=0)
    for at, (each, closing) in enumerate(zip(known, closings, strict=True)):
        answer = answers[each.wait.id]
        how = caller, answer.text, setup if at == last else None, answer.edited
        closed = waits.close_wait(connection, journal, each, closing, *how) if closing else each
        if closed and edits.is_edit(each.wait, answer.approve, answer.arguments):
            edits.check_repeat(closed, answer.arguments)
        if closed and closed.resumed_by and (turn := records.turn(connection, closed.resumed_by)):
            turns[turn.number] = Accepted.earlier(turn)
    if not turns:
        raise Conflict("The wait was withdrawn, so nothing resumes from it.", code="already_closed")
    resumed = [turns[number] for number in sorted(turns)]
    # Its client would otherwise wait for as long as a person holds the conversation.
    notice = held_turns.acknowledge(connection, journal, caller, resumed[-1].turn_id)
    return [replace(resumed[-1], turn_id=notice)] if notice else resumed


def _closing(known: StoredWait, caller: Caller, answer: Answer) -> Closing | None:
    if known.wait.kind is WaitKind.CLIENT_TOOL:
        raise RequestError(f"{known.wait.id} awaits the result of one of your own tools. Send it as that.")
    if known.status != OPEN:
        return None
    check_decider(known.wait, caller)
    if edits.is_edit(known.wait, answer.approve, answer.arguments) and not answer.edited:
        raise edits.not_editable(f"Only POST /approvals/{known.wait.id} can change this call's arguments.")
    return closing_of(known.wait, answer)
