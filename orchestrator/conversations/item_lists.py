"""The items of a conversation that was made by `POST /v1/conversations`. Callers hold its lock."""

import json
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, tuple_, update

from engines.loop.values import Json
from orchestrator.store.response_tables import item_lists, items
from orchestrator.store.tables import conversations

_ORDER = items.c.position, items.c.part


@dataclass(frozen=True, slots=True)
class ItemList:
    conversation_id: str
    session_id: str
    labels: dict[str, str]
    stale: bool
    created_at: float

    @property
    def rows(self) -> ColumnElement[bool]:
        return items.c.conversation_id == self.conversation_id


def create(connection: Connection, conversation_id: str, labels: dict[str, str]) -> None:
    row = {"conversation_id": conversation_id, "labels": json.dumps(labels), "stale": False}
    connection.execute(insert(item_lists), row)


def lock(connection: Connection, subject: str, session_id: str) -> ItemList | None:
    mine = conversations.c.subject == subject, conversations.c.session_id == session_id
    found = select(conversations.c.id, conversations.c.created_at).where(*mine)
    if (conversation := connection.execute(found.with_for_update(key_share=True)).first()) is None:
        return None
    row = connection.execute(
        select(item_lists).where(item_lists.c.conversation_id == conversation.id)
    ).first()
    if row is None:
        return None
    return ItemList(conversation.id, session_id, json.loads(row.labels), row.stale, conversation.created_at)


def relabel(connection: Connection, of: ItemList, labels: dict[str, str]) -> None:
    _set(connection, of, labels=json.dumps(labels))


def mark_stale(connection: Connection, of: ItemList) -> None:
    _set(connection, of, stale=True)


def append(connection: Connection, to: ItemList, bodies: Sequence[Json]) -> list[Json]:
    return _insert(connection, to, _next_position(connection, to), bodies, told=False)


def add_placeholder(connection: Connection, of: ItemList, turn_id: str) -> None:
    """For the output of a turn to which all the items so far have been told."""
    connection.execute(update(items).where(of.rows, ~items.c.told).values(told=True))
    _set(connection, of, stale=False)
    place = {"conversation_id": of.conversation_id, "position": _next_position(connection, of), "part": 0}
    connection.execute(insert(items), place | {"id": turn_id, "body": None, "told": True})


def fill_placeholders(
    connection: Connection, of: ItemList, output_of: Callable[[str], Sequence[Json] | None]
) -> None:
    """`output_of` a turn is None until it has ended."""
    held = select(items.c.id, items.c.position).where(of.rows, items.c.body.is_(None))
    for place in connection.execute(held).all():
        if (output := output_of(place.id)) is not None:
            connection.execute(delete(items).where(of.rows, items.c.id == place.id))
            _insert(connection, of, place.position, output, told=True)


def unread(connection: Connection, of: ItemList) -> list[Json]:
    """What the model has yet to read: everything, if the list is stale."""
    query = select(items.c.body).where(of.rows, items.c.body.is_not(None)).order_by(*_ORDER)
    bodies = connection.execute(query if of.stale else query.where(~items.c.told)).scalars()
    return [json.loads(body) for body in bodies]


def page(
    connection: Connection, of: ItemList, after: str | None, newest_first: bool, limit: int
) -> list[Json]:
    query = select(items.c.body).where(of.rows, items.c.body.is_not(None)).limit(limit)
    if after:
        start = tuple_(*connection.execute(select(*_ORDER).where(of.rows, items.c.id == after)).one())
        query = query.where(tuple_(*_ORDER) < start if newest_first else tuple_(*_ORDER) > start)
    ordered = query.order_by(*(column.desc() if newest_first else column.asc() for column in _ORDER))
    return [json.loads(body) for body in connection.execute(ordered).scalars()]


def get(connection: Connection, of: ItemList, item_id: str) -> Json | None:
    body = connection.execute(select(items.c.body).where(of.rows, items.c.id == item_id)).scalar()
    return json.loads(body) if body else None


def remove(connection: Connection, of: ItemList, item_id: str) -> None:
    removal = delete(items).where(of.rows, items.c.id == item_id).returning(items.c.told)
    if connection.execute(removal).scalar():
        mark_stale(connection, of)


def _insert(
    connection: Connection, to: ItemList, position: int, bodies: Sequence[Json], *, told: bool
) -> list[Json]:
    """An item keeps the id that it came with, unless the list already has that one."""
    stored, rows = [], []
    taken = set[str]()
    for part, body in enumerate(bodies):
        item_id = body.get("id")
        if not item_id or item_id in taken or get(connection, to, item_id):
            item_id = f"item_{secrets.token_hex(16)}"
        taken.add(item_id)
        stored.append(body | {"id": item_id})
        rows.append({"part": part, "id": item_id, "body": json.dumps(stored[-1])})
    if rows:
        place = {"conversation_id": to.conversation_id, "position": position, "told": told}
        connection.execute(insert(items), [place | row for row in rows])
    return stored


def _next_position(connection: Connection, of: ItemList) -> int:
    return (connection.execute(select(func.max(items.c.position)).where(of.rows)).scalar() or 0) + 1


def _set(connection: Connection, of: ItemList, **values: object) -> None:
    connection.execute(update(item_lists).where(item_lists.c.conversation_id == of.conversation_id), values)
