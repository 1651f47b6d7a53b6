"""The items of a conversation that was made by `POST /v1/conversations`."""

import json
import secrets
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Self

from sqlalchemy import Connection, delete, func, insert, select, tuple_, update

from engines.loop.values import Json
from orchestrator.errors import NotFound
from orchestrator.store.intake import lock_session
from orchestrator.store.reading import first_bodies
from orchestrator.store.response_tables import item_lists, items

_BATCH = 200
_CALLS = ("function_call", "custom_tool_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_ORDER = items.c.position, items.c.part


def create(connection: Connection, conversation_id: str, metadata: dict[str, str]) -> None:
    row = {"conversation_id": conversation_id, "labels": json.dumps(metadata), "stale": False}
    connection.execute(insert(item_lists), row)


class ItemList:
    """One conversation's items. It holds the conversation's lock, and lasts as long as its transaction."""

    def __init__(self, connection: Connection, subject: str, session_id: str) -> None:
        found = lock_session(connection, subject, session_id) if session_id.isprintable() else None
        self._row = item_lists.c.conversation_id == (found and found.id)
        if not found or not (row := connection.execute(select(item_lists).where(self._row)).first()):
            why = "There is no such conversation. POST /v1/conversations makes one."
            raise NotFound(why, param="conversation")
        self._connection = connection
        self._execute, self._ours = connection.execute, items.c.conversation_id == found.id
        self._bodies = select(items.c.body).where(self._ours, items.c.body.is_not(None))
        self.conversation_id, self.session_id, self.created_at = found.id, session_id, found.created_at
        self.metadata: dict[str, str] = json.loads(row.labels)
        self.stale: bool = row.stale

    def set_metadata(self, metadata: dict[str, str]) -> Self:
        self.metadata = metadata
        self._execute(update(item_lists).where(self._row), {"labels": json.dumps(metadata)})
        return self

    def set_stale(self, stale: bool) -> None:
        self.stale = stale
        self._execute(update(item_lists).where(self._row), {"stale": stale})

    def append(self, bodies: Sequence[Json], *, read: bool = False) -> list[Json]:
        return self._insert(self._next_position(), bodies, read=read)

    def mark_read(self) -> None:
        self._execute(update(items).where(self._ours, ~items.c.told).values(told=True))
        self.set_stale(False)

    def add_placeholder(self, turn_id: str) -> None:
        """Keep a place for the output of a turn."""
        place = {"conversation_id": self.conversation_id, "position": self._next_position(), "part": 0}
        self._execute(insert(items), place | {"id": turn_id, "body": None, "told": True})

    def fill_placeholders(self, output_of: Callable[[str], Sequence[Json] | None]) -> None:
        """Put each turn's output in its place. `output_of` a turn is None until it has ended."""
        held = select(items.c.id, items.c.position).where(self._ours, items.c.body.is_(None))
        for place in self._execute(held).all():
            if (output := output_of(place.id)) is not None:
                self._execute(delete(items).where(self._ours, items.c.id == place.id))
                self._insert(place.position, output, read=True)

    def unread(self) -> list[Json]:
        """The newest of the items that the model has yet to read, or of all, if the list is stale."""
        query = self._bodies if self.stale else self._bodies.where(~items.c.told)
        bodies, is_cut = first_bodies(self._connection, query.order_by(*(each.desc() for each in _ORDER)))
        found = [json.loads(body) for body in reversed(bodies)]
        if is_cut:
            # The cut may have come between a call and its result.
            calls = {item["call_id"] for item in found if item["type"] in _CALLS}
            found = [item for item in found if item["type"] not in _OUTPUTS or item["call_id"] in calls]
        return found

    def page(self, after: str | None, newest_first: bool, limit: int) -> tuple[list[Json], bool]:
        """Up to `limit` items, or fewer if they are large, and whether there are more."""
        query = self._bodies.order_by(*(each.desc() if newest_first else each for each in _ORDER))
        if after:
            self.get(after)
            start = tuple_(*self._execute(select(*_ORDER).where(self._ours, items.c.id == after)).one())
            query = query.where(tuple_(*_ORDER) < start if newest_first else tuple_(*_ORDER) > start)
        bodies, has_more = first_bodies(self._connection, query, limit)
        return [json.loads(body) for body in bodies], has_more

    def get(self, item_id: str) -> Json:
        if item_id.isprintable() and (body := self._body_of(item_id)):
            return dict(json.loads(body))
        raise NotFound("The conversation has no such item.")

    def remove(self, item_id: str) -> Self:
        self.get(item_id)
        removal = delete(items).where(self._ours, items.c.id == item_id).returning(items.c.told)
        if self._execute(removal).scalar():
            self.set_stale(True)
        return self

    def _body_of(self, item_id: str) -> str | None:
        return self._execute(self._bodies.where(items.c.id == item_id)).scalar()

    def _insert(self, position: int, bodies: Sequence[Json], *, read: bool) -> list[Json]:
        """Store items. Each keeps the id that it came with, unless the list already has that one."""
        stored: dict[str, Json] = {}
        given = [body["id"] for body in bodies if body.get("id")]
        known = select(items.c.id).where(self._ours, items.c.id.in_(given))
        taken = set(self._execute(known).scalars()) if given else ()
        for body in bodies:
            if not (item_id := body.get("id")) or item_id in stored or item_id in taken:
                item_id = f"item_{secrets.token_hex(16)}"
            stored[item_id] = body | {"id": item_id}
        place = {"conversation_id": self.conversation_id, "position": position, "told": read}
        rows = ({"part": part, "id": key, "body": json.dumps(stored[key])} for part, key in enumerate(stored))
        while batch := [place | row for row in islice(rows, _BATCH)]:
            self._execute(insert(items), batch)
        return list(stored.values())

    def _next_position(self) -> int:
        return (self._execute(select(func.max(items.c.position)).where(self._ours)).scalar() or 0) + 1
