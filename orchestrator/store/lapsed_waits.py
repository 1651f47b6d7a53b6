"""Finds the waits that have lapsed since their sender last had a reply, which a message may still answer."""

from sqlalchemy import Connection, func, or_, select

from engines import clock
from engines.loop import late_answers
from engines.loop.submissions import Submission
from engines.loop.turn import CANCELLED
from engines.loop.values import Outcome
from engines.loop.waits import Closing, Wait, WaitKind
from orchestrator.store import runs, tables, waits
from orchestrator.store.in_flight import person_of
from orchestrator.store.queue import OPEN
from orchestrator.store.tables import turns
from orchestrator.store.waits import StoredWait

MAX_COMPARED = 20
_WAIT = tables.waits.c
_ANSWERABLE = _WAIT.kind.in_((WaitKind.QUESTION, WaitKind.APPROVAL, WaitKind.LINK))


def meant(connection: Connection, conversation_id: str, submission: Submission) -> Wait | None:
    """The lapsed wait that a message to this conversation answers, if any."""
    if submission.shows_last_reply:
        lapsed = _named(connection, submission)
    else:
        lapsed = _since_last_message(connection, conversation_id, submission)
    return late_answers.meant_for(submission, [each.wait for each in lapsed])


def with_a_notice(connection: Connection, submission: Submission) -> StoredWait | None:
    """The lapsed wait for which a request that names no conversation is to get a notice, if any."""
    lapsed = {each.wait.id: each for each in _named(connection, submission)}
    wait = late_answers.meant_for(submission, [each.wait for each in lapsed.values()])
    return lapsed[wait.id] if wait and late_answers.gets_a_notice(submission, wait) else None


def outcome_of(connection: Connection, wait: Wait) -> Outcome | None:
    """The outcome of the pod agent that a wait held up."""
    run = runs.get(connection, wait.run_id) if wait.run_id else None
    return run.outcome if run else None


def _named(connection: Connection, submission: Submission) -> list[StoredWait]:
    """The lapsed waits of the last reply, for a client that shows us that reply."""
    if not submission.wait_ids:
        return []
    found = waits.where(connection, _WAIT.id.in_(submission.wait_ids), _ANSWERABLE)
    # Resent to an agent that is addressed directly, even an answer that was taken would be its next goal.
    direct = submission.message.route is not None
    return [each for each in found if _has_lapsed(connection, each) or (direct and each.status != OPEN)]


def _since_last_message(
    connection: Connection, conversation_id: str, submission: Submission
) -> list[StoredWait]:
    last_message = select(turns.c.created_at).where(
        turns.c.conversation_id == conversation_id,
        turns.c.fingerprint.is_not(None),
        or_(turns.c.person == person_of(submission.caller), turns.c.person.is_(None)),
    )
    since = func.coalesce(last_message.order_by(turns.c.number.desc()).limit(1).scalar_subquery(), 0)
    found = waits.where(
        connection,
        _WAIT.conversation_id == conversation_id,
        _ANSWERABLE,
        _WAIT.deadline > since,
        or_(_WAIT.closed_at > since, (_WAIT.status == OPEN) & (_WAIT.deadline <= clock.now())),
        limit=MAX_COMPARED,
    )
    return [each for each in found if _has_lapsed(connection, each)]


def _has_lapsed(connection: Connection, stored: StoredWait) -> bool:
    """Whether a wait ran out of time or lost its agent. One that was called off has not lapsed."""
    if stored.status == Closing.WITHDRAWN:
        outcome = outcome_of(connection, stored.wait)
        return outcome is not None and outcome.code != CANCELLED
    return stored.status == Closing.EXPIRED or (stored.status == OPEN and stored.wait.deadline <= clock.now())
