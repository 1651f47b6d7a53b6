"""Joins a gateway's request to the earlier one that it repeats, which had ended on a wait for an account.

The gateway sends a request again when it sees the link, and posts the reply. We may have seen the link first.
So the repeat stands for the turn that resumes the call, until the gateway has read that turn's reply.

Such a turn has its own id as its fingerprint, and is `unseen` until that read.
"""

from dataclasses import dataclass, replace

from sqlalchemy import Connection, exists, select, update

from engines import clock
from engines.loop.gate import Link
from engines.loop.submissions import RequestInfo, Submission
from engines.loop.waits import Closing, WaitKind
from orchestrator.store import queue, records, waits
from orchestrator.store.intake import Accepted
from orchestrator.store.journal import Journal
from orchestrator.store.queue import OPEN
from orchestrator.store.records import TurnRecord
from orchestrator.store.tables import turns
from orchestrator.store.tables import waits as wait_rows
from orchestrator.store.waits import StoredWait

UNREAD_SECONDS = 3600
"""How long a reply that the gateway has not read answers a repeat. After that, the request is a new one."""
PROMPT_SECONDS = 600
"""How long the gateway's URL for a link works."""
HOLD_SECONDS = 300
"""How long a reply is held back while its user links the rest of their accounts."""

_FOR_A_LINK = wait_rows.c.kind == WaitKind.LINK


@dataclass(frozen=True, slots=True)
class Reading:
    record: TurnRecord
    links: tuple[Link, ...] = ()
    """The accounts that its reply asks for."""
    answers_a_repeat: bool = False


def join(connection: Connection, journal: Journal, submission: Submission) -> Accepted | None:
    """The turn that answers a repeat, or None if the request is a new one."""
    request, caller = submission.request, submission.caller
    if request.request_key or not request.fingerprint:  # A key says for itself what is a repeat.
        return None
    own_wait = wait_rows.c.conversation_id == turns.c.conversation_id, wait_rows.c.turn_id == turns.c.id
    parked = select(*turns.c["id", "conversation_id"]).where(
        turns.c.fingerprint == request.fingerprint, exists().where(*own_wait, _FOR_A_LINK)
    )
    if (first := connection.execute(parked.order_by(turns.c.created_at.desc()).limit(1)).first()) is None:
        return None
    key = first.conversation_id
    conversation = queue.lock(connection, key)
    if conversation is None or conversation.subject != caller.subject or conversation.held_by:
        return None
    turn_id, asked = _latest(connection, key, first.id)
    if still_open := [each for each in asked if each.status == OPEN and each.wait.deadline > clock.now()]:
        # As with the message "link", the call goes back to the gate, which runs it or asks anew.
        unread = RequestInfo(trace=request.trace)
        for each in still_open:
            resumed = waits.resume(connection, journal, [(each, "")], Closing.LINKED, caller, request=unread)
        assert resumed
        return Accepted(_claim(connection, resumed), key, conversation.session_id)
    last = connection.execute(select(*turns.c["unseen", "finished_at"]).where(turns.c.id == turn_id)).one()
    is_stale = last.finished_at is not None and last.finished_at < clock.now() - UNREAD_SECONDS
    if asked or is_stale or not last.unseen:
        return None
    return Accepted(_claim(connection, turn_id), key, conversation.session_id, repeated=True)


def read(connection: Connection, record: TurnRecord) -> Reading:
    """What the gateway is shown for a turn. It sends a request again only once, and reads only one record."""
    key = record.conversation_id
    is_awaited = turns.c.id == record.id, turns.c.fingerprint == record.id, turns.c.unseen
    if not connection.scalar(select(turns.c.id).where(*is_awaited)):
        # The link may have been made before this read. The gateway must still send the request again.
        asked = _link_waits(connection, key, record.id) if record.ending else []
        return Reading(record, _links(asked, OPEN, Closing.LINKED))
    turn_id, asked = _latest(connection, key, record.id)
    record = records.turn(connection, turn_id) or record
    if record.ending is None:
        return Reading(record)
    # Without a snapshot, the turn may have ended, and even been resumed, since its waits were read.
    if asked != _link_waits(connection, key, turn_id) or _is_held(connection, record, asked):
        return Reading(replace(record, ending=None, finished_at=None, waits=()))
    return Reading(record, _links(asked, OPEN), answers_a_repeat=True)


def _claim(connection: Connection, turn_id: str) -> str:
    unasked = turns.c.id == turn_id, turns.c.fingerprint.is_(None)
    connection.execute(update(turns).where(*unasked).values(fingerprint=turn_id))
    return turn_id


def _is_held(connection: Connection, record: TurnRecord, asked: list[StoredWait]) -> bool:
    """Whether the user has linked some of the accounts, and has a prompt for the rest that still works."""
    if not (missing := {link.provider for link in _links(asked, OPEN)}):
        return False
    ours = wait_rows.c.conversation_id == record.conversation_id, _FOR_A_LINK
    before = waits.where(connection, *ours, wait_rows.c.saga_id == asked[0].saga_id)
    return any(
        missing < {link.provider for link in each.wait.links}
        and clock.now() < min(each.created_at + PROMPT_SECONDS, asked[0].created_at + HOLD_SECONDS)
        for each in before
    )


def _latest(connection: Connection, key: str, turn_id: str) -> tuple[str, list[StoredWait]]:
    """Follow a turn through the links that have resumed it. Gives the last turn, and its link waits."""
    while True:
        asked = _link_waits(connection, key, turn_id)
        linked = [each.resumed_by for each in asked if each.status == Closing.LINKED and each.resumed_by]
        if not linked or any(each.status == OPEN for each in asked):
            return turn_id, asked
        newest = select(turns.c.id).where(turns.c.id.in_(linked)).order_by(turns.c.number.desc()).limit(1)
        turn_id = connection.execute(newest).scalar_one()


def _link_waits(connection: Connection, key: str, turn_id: str) -> list[StoredWait]:
    """A turn's waits for accounts, oldest first."""
    theirs = wait_rows.c.conversation_id == key, wait_rows.c.turn_id == turn_id
    return waits.where(connection, *theirs, _FOR_A_LINK)[::-1]


def _links(asked: list[StoredWait], *statuses: str) -> tuple[Link, ...]:
    return tuple(link for each in asked if each.status in statuses for link in each.wait.links)
