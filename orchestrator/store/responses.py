"""Stores responses. A response is a turn, with what OpenAI's object repeats of the request."""

from dataclasses import dataclass

from sqlalchemy import Connection, insert, select

from engines.loop.values import Json, Message
from orchestrator.store import queue, records, transcripts
from orchestrator.store.codec import Codec
from orchestrator.store.records import TurnRecord
from orchestrator.store.response_tables import response_pieces, responses
from orchestrator.store.tables import turns


@dataclass(frozen=True, slots=True)
class StoredResponse:
    echo: Json
    missed: str = ""
    """The replies that go before this one."""


_STORED = Codec[StoredResponse](StoredResponse)
_ADD = insert(responses)


def add(connection: Connection, turn_id: str, stored: StoredResponse) -> None:
    connection.execute(_ADD, {"turn_id": turn_id, "body": _STORED.dump(stored)})


def get(connection: Connection, turn_id: str) -> tuple[TurnRecord, StoredResponse] | None:
    body = connection.execute(select(responses.c.body).where(responses.c.turn_id == turn_id)).scalar()
    record = records.turn(connection, turn_id) if body else None
    return (record, _STORED.load(body)) if record and body else None


def of_subject(
    connection: Connection, subject: str, turn_id: str | None
) -> tuple[TurnRecord, StoredResponse] | None:
    """A response that is the subject's, unless its request had `store: false`."""
    found = get(connection, turn_id) if turn_id else None
    return found if found and found[0].subject == subject and found[1].echo["store"] else None


def is_followed(connection: Connection, record: TurnRecord) -> bool:
    """Whether a client has asked for a later turn. Wake-ups and others' decisions have no fingerprint."""
    later = turns.c.conversation_id == record.conversation_id, turns.c.number > record.number
    asked = turns.c.fingerprint.is_not(None) | responses.c.turn_id.is_not(None)
    query = select(turns.c.id).outerjoin(responses).where(*later, asked).limit(1)
    return connection.execute(query).first() is not None


def transcript_through(connection: Connection, record: TurnRecord) -> list[Message]:
    return transcripts.through(connection, record.conversation_id, record.number)


def add_piece(connection: Connection, conversation_id: str, turn_id: str, position: int, text: str) -> bool:
    """Store a piece of text, unless the turn has ended: every reader must then find the same pieces."""
    queue.lock(connection, conversation_id)
    if _has_ended(connection, turn_id):
        return False
    connection.execute(insert(response_pieces), {"turn_id": turn_id, "position": position, "text": text})
    return True


def pieces_from(connection: Connection, turn_id: str, position: int) -> tuple[list[str], bool]:
    """The pieces of text from `position` on, and whether they are the last."""
    ended = _has_ended(connection, turn_id)
    query = select(response_pieces.c.text).where(
        response_pieces.c.turn_id == turn_id, response_pieces.c.position >= position
    )
    return list(connection.execute(query.order_by(response_pieces.c.position)).scalars()), ended


def _has_ended(connection: Connection, turn_id: str) -> bool:
    running = select(turns.c.id).where(turns.c.id == turn_id, turns.c.finished_at.is_(None))
    return connection.execute(running).first() is None
