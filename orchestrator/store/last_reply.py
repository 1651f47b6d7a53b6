"""Finds the turns of the reply that a new message follows. A bare "yes" can decide only their waits."""

from itertools import takewhile

from sqlalchemy import Connection, select

from engines.loop.inputs import Resumption, RunEvent
from orchestrator.store.codec import INPUT
from orchestrator.store.journal import AnyRow
from orchestrator.store.tables import turns

MAX_TURNS = 20


def turns_in(connection: Connection, conversation_id: str, *, sees_every_turn: bool) -> set[str]:
    newest = select(*turns.c["id", "unseen", "listened", "finished_at"]).order_by(turns.c.number.desc())
    query = newest.where(turns.c.conversation_id == conversation_id).limit(MAX_TURNS)
    if not (rows := connection.execute(query).all()):
        return set()
    last, *earlier = rows
    # An "ok" from someone who is back from linking an account must not approve what came up meanwhile.
    if last.unseen and not sees_every_turn and _came_unasked(connection, last):
        return set()
    if last.finished_at is None:
        return {last.id}
    missed = takewhile(
        lambda row: not (row.unseen or row.listened) and _came_unasked(connection, row), earlier
    )
    return {last.id, *(row.id for row in missed)}


def _came_unasked(connection: Connection, turn: AnyRow) -> bool:
    given = INPUT.load(connection.execute(select(turns.c.input).where(turns.c.id == turn.id)).scalar_one())
    return isinstance(given, RunEvent) or (isinstance(given, Resumption) and not (given.said or given.setup))
