"""Stores responses. A response is a turn, with what OpenAI's object repeats of the request."""

from dataclasses import dataclass, field, replace

from sqlalchemy import Connection, delete, insert, select, update

from engines import clock
from engines.loop.values import Json, Message
from orchestrator.store import queue, records, response_inputs, steering, transcripts
from orchestrator.store.codec import Codec
from orchestrator.store.intake import Accepted
from orchestrator.store.records import TurnRecord
from orchestrator.store.resent_history import ONE_OFF
from orchestrator.store.response_tables import response_pieces, responses
from orchestrator.store.tables import turns


@dataclass(frozen=True, slots=True)
class StoredResponse:
    echo: Json
    missed: str = ""
    """The replies that go before this one."""
    shows_calls: bool = False
    """Whether its output has the service's calls and approvals."""
    earlier: tuple[str, ...] = ()
    """The turns before its own that it reports too. Each approval that its request answered began one."""
    approvals: dict[str, str] = field(default_factory=dict)
    """The id of the approval that each resumed call had waited for, by the call's id."""
    tools: dict[str, Json] = field(default_factory=dict)
    """The client's tools that are not plain functions, by the name under which the model calls them."""
    compacts: bool = False
    """Whether its turn's reply is a summary, which the client gets only as a reference."""
    order: tuple[str, ...] = ()
    """The ids of its output items, in the order in which a stream showed them."""


@dataclass(frozen=True, slots=True)
class Piece:
    """A piece of a background stream: text, or else a call as JSON."""

    text: str = ""
    tool_call: str | None = None


_STORED = Codec[StoredResponse](StoredResponse)
_ADD = insert(responses)
_ASKED = turns.c.fingerprint.is_not(None) | responses.c.turn_id.is_not(None)
"""The turns that a client has asked for. Wake-ups and others' decisions have no fingerprint."""


def add(connection: Connection, turn: Accepted, stored: StoredResponse, items: list[Json]) -> None:
    key, is_new = turn.conversation_id, turn.new_conversation
    inputs = response_inputs.add(connection, key, items, is_new) if stored.echo["store"] else None
    connection.execute(_ADD, {"turn_id": turn.turn_id, "body": _STORED.dump(stored), "inputs": inputs})


def get(connection: Connection, turn_id: str) -> tuple[TurnRecord, StoredResponse] | None:
    this = responses.c.turn_id == turn_id, responses.c.deleted_at.is_(None)
    body = connection.execute(select(responses.c.body).where(*this)).scalar()
    record = records.turn(connection, turn_id) if body else None
    return (record, _STORED.load(body)) if record and body else None


def set_order(connection: Connection, turn_id: str, order: tuple[str, ...]) -> None:
    """Keep the order of the first stream that ends."""
    this = responses.c.turn_id == turn_id, responses.c.deleted_at.is_(None)
    body = connection.execute(select(responses.c.body).where(*this)).scalar()
    if body and not (stored := _STORED.load(body)).order:
        ordered = _STORED.dump(replace(stored, order=order))
        connection.execute(update(responses).where(*this).values(body=ordered))


def exists(connection: Connection, turn_id: str) -> bool:
    """Whether a turn has been made a response, even if that has since been deleted."""
    return connection.scalar(select(responses.c.turn_id).where(responses.c.turn_id == turn_id)) is not None


def is_deleted(connection: Connection, turn_id: str) -> bool:
    return connection.scalar(select(responses.c.deleted_at).where(responses.c.turn_id == turn_id)) is not None


def remove(connection: Connection, record: TurnRecord) -> None:
    """Empty a response's row, under its conversation's lock. The row still says that a client had asked."""
    # An earlier release, after a rollback, knows only `store`.
    emptied = {"body": _STORED.dump(StoredResponse({"store": False})), "inputs": None}
    this = update(responses).where(responses.c.turn_id == record.id)
    connection.execute(this.values(**emptied, deleted_at=clock.now()))
    connection.execute(delete(response_pieces).where(response_pieces.c.turn_id == record.id))
    response_inputs.drop_unused(connection, record.conversation_id)


def are_all_deleted(connection: Connection, record: TurnRecord) -> bool:
    """Whether no client named this turn's conversation, and only deleted responses have added to it."""
    is_message = (turns.c.saga_id == turns.c.id) & turns.c.person.is_not(None)
    kept = turns.c.conversation_id == record.conversation_id, responses.c.deleted_at.is_(None)
    query = select(turns.c.id).outerjoin(responses).where(*kept, _ASKED | is_message).limit(1)
    return record.session_id.startswith(ONE_OFF) and connection.execute(query).first() is None


def of_subject(
    connection: Connection, subject: str, turn_id: str | None
) -> tuple[TurnRecord, StoredResponse] | None:
    """A response that is the subject's, unless its request had `store: false`."""
    found = get(connection, turn_id) if turn_id else None
    return found if found and found[0].subject == subject and found[1].echo["store"] else None


def is_followed(connection: Connection, record: TurnRecord) -> bool:
    """Whether a client has asked for a later turn."""
    later = turns.c.conversation_id == record.conversation_id, turns.c.number > _place(connection, record)
    query = select(turns.c.id).outerjoin(responses).where(*later, _ASKED, turns.c.read_by.is_(None))
    return connection.execute(query.limit(1)).first() is not None


def shares_a_later_reply(connection: Connection, record: TurnRecord) -> bool:
    """Whether a later item of its list has steered the same turn. The reply is listed once, after that."""
    if not (record.read_by or record.progress.steered_by):
        return False
    later = turns.c.conversation_id == record.conversation_id, turns.c.number > record.number
    query = (
        select(responses.c.body).join(turns).where(*later, turns.c.read_by == (record.read_by or record.id))
    )
    return any(_STORED.load(body).echo.get("conversation") for body in connection.scalars(query).all())


def transcript_through(connection: Connection, record: TurnRecord) -> list[Message]:
    return transcripts.through(connection, record.conversation_id, _place(connection, record))


def _place(connection: Connection, record: TurnRecord) -> int:
    """The number of the turn whose messages hold a response's."""
    return steering.number_of(connection, record.read_by) or record.number


def add_piece(
    connection: Connection, conversation_id: str, turn_id: str, position: int, piece: Piece
) -> bool:
    """Store a piece, unless the turn has ended: every reader must then find the same pieces."""
    queue.lock(connection, conversation_id)
    if _has_ended(connection, turn_id):
        return False
    row = {"turn_id": turn_id, "position": position, "text": piece.text, "tool_call": piece.tool_call}
    connection.execute(insert(response_pieces), row)
    return True


def pieces_from(connection: Connection, turn_id: str, position: int) -> tuple[list[Piece], bool]:
    """The pieces from `position` on, and whether they are the last."""
    ended = _has_ended(connection, turn_id)
    query = select(*response_pieces.c["text", "tool_call"]).where(
        response_pieces.c.turn_id == turn_id, response_pieces.c.position >= position
    )
    return [Piece(*row) for row in connection.execute(query.order_by(response_pieces.c.position))], ended


def _has_ended(connection: Connection, turn_id: str) -> bool:
    running = select(turns.c.id).where(turns.c.id == turn_id, turns.c.finished_at.is_(None))
    return connection.execute(running).first() is None
