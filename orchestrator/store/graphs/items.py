"""The items that graphs keep for one person. Every statement here names that person's own rows only."""

import hashlib
import json
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from engines import clock
from orchestrator.store.database import take_time
from orchestrator.store.graphs.errors import UnsavableState
from orchestrator.store.graphs.tables import items
from orchestrator.store.journal import AnyRow

MAX_ITEMS = 10_000
MAX_BYTES = 64 * 1024 * 1024
"""The most that one person's store holds."""
PAGE = 200
MANY_ITEMS = 1000
"""Past so many items, an erasure may outlast the database's deadline."""

Namespace = tuple[str, ...]


class Items:
    def __init__(self, subject: str, sender: str | None) -> None:
        self._subject, self._owner = subject, _digest(subject, sender)
        self._ours = items.c.owner == self._owner

    def get(self, connection: Connection, namespace: Namespace, key: str) -> AnyRow | None:
        return connection.execute(
            select(items).where(self._ours, items.c.id == _digest(namespace, key))
        ).first()

    def put(self, connection: Connection, namespace: Namespace, key: str, value: str) -> None:
        """Store a value that is JSON already."""
        item_id, names = _digest(namespace, key), {"namespace": json.dumps(namespace), "key": json.dumps(key)}
        size = len(value) + sum(map(len, names.values()))
        others = select(func.count(), func.coalesce(func.sum(items.c.size), 0))
        count, taken = connection.execute(others.where(self._ours, items.c.id != item_id)).one()
        if count >= MAX_ITEMS or taken + size > MAX_BYTES:
            raise UnsavableState(
                f"The store is full: it keeps at most {MAX_ITEMS:,} items and {MAX_BYTES:,} bytes for each "
                "person. Delete some items."
            )
        new = {"value": value, "size": size, "updated_at": clock.now()}
        if not connection.execute(update(items).where(self._ours, items.c.id == item_id), new).rowcount:
            whose = {"owner": self._owner, "id": item_id, "subject": self._subject}
            connection.execute(insert(items), {**whose, **names, **new, "created_at": new["updated_at"]})

    def delete(self, connection: Connection, namespace: Namespace, key: str) -> None:
        connection.execute(delete(items).where(self._ours, items.c.id == _digest(namespace, key)))

    def search(
        self, connection: Connection, prefix: Namespace, wanted: Callable[[Any], bool] | None, page: slice
    ) -> list[AnyRow]:
        """A page of the items under a prefix whose values are `wanted`, the last to be changed first."""
        # The last label's closing quote is part of this, so a longer label does not match.
        start = json.dumps(prefix)[:-1]
        under = self._ours, func.substr(items.c.namespace, 1, len(start)) == start
        query = select(items.c.id).where(*under).order_by(items.c.updated_at.desc(), items.c.id)
        ids = list(connection.scalars(query))
        if wanted is None:
            return list(self._rows(connection, ids[page]))
        matching = (row for row in self._rows(connection, ids) if wanted(json.loads(row.value)))
        return list(islice(matching, page.start, page.stop))

    def namespaces(self, connection: Connection) -> list[Namespace]:
        query = select(items.c.namespace).where(self._ours).distinct()
        return [tuple(json.loads(each)) for each in connection.scalars(query)]

    def _rows(self, connection: Connection, ids: list[str]) -> Iterator[AnyRow]:
        for start in range(0, len(ids), PAGE):
            some = ids[start : start + PAGE]
            query = select(items).where(self._ours, items.c.id.in_(some))
            found = {row.id: row for row in connection.execute(query)}
            yield from (found[each] for each in some if each in found)


def erase(connection: Connection, subject: str) -> None:
    """Delete a subject's items, and those of all its senders."""
    theirs = items.c.subject == subject
    if connection.scalar(select(items.c.id).where(theirs).offset(MANY_ITEMS).limit(1)):
        take_time(connection)
    connection.execute(delete(items).where(theirs))


def _digest(*names: object) -> str:
    return hashlib.sha256(json.dumps(names).encode()).hexdigest()
