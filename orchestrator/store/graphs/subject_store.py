"""LangGraph's store, for one person. Whose it is has a column of its own, which no namespace can name."""

import asyncio
import json
import operator
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from datetime import UTC, datetime
from functools import partial
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    validate_op_namespace,
)
from pydantic_core import to_jsonable_python
from sqlalchemy import Connection

from orchestrator.store.database import Database
from orchestrator.store.graphs.access import Access, Guard
from orchestrator.store.graphs.errors import UnsavableState
from orchestrator.store.graphs.items import Items, Namespace
from orchestrator.store.journal import AnyRow

MAX_ITEM_BYTES = 4 * 1024 * 1024

_OPERATORS = {
    "$eq": operator.eq,
    "$ne": operator.ne,
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}


class SubjectStore(BaseStore):
    def __init__(
        self,
        database: Database,
        loop: asyncio.AbstractEventLoop,
        subject: str,
        sender: str | None,
        guard: Guard,
    ) -> None:
        self._access = Access(database, loop, guard)
        self._items = Items(subject, sender)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return self._access.wait(lambda: self._start(list(ops)))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self._access.awaited(self._start(list(ops)))

    def _start(self, ops: list[Op]) -> Future[list[Result]]:
        """Run a batch in one transaction. As in LangGraph's own stores, its reads do not see its writes."""
        steps = [self._prepare(op) for op in ops]
        writes = [isinstance(op, PutOp) for op in ops]

        def work(connection: Connection) -> list[Result]:
            results = {at: steps[at](connection) for at in sorted(range(len(ops)), key=writes.__getitem__)}
            return [results[at] for at in range(len(ops))]

        return self._access.write(work) if any(writes) else self._access.read(work)

    def _prepare(self, op: Op) -> Callable[[Connection], Result]:
        """Check and serialise on the caller's thread, so that no user's code runs in a transaction."""
        validate_op_namespace(op)
        if isinstance(op, GetOp):
            return partial(self._get, op)
        if isinstance(op, PutOp):
            if op.value is None:
                return partial(self._items.delete, namespace=op.namespace, key=op.key)
            return partial(self._items.put, namespace=op.namespace, key=op.key, value=_value(op.value))
        if min(op.limit, op.offset) < 0:
            raise ValueError("A limit or an offset cannot be negative.")
        if isinstance(op, SearchOp):
            return partial(self._search, op, _test(json.loads(_json(op.filter))) if op.filter else None)
        return partial(self._list, op)

    def _get(self, op: GetOp, connection: Connection) -> Item | None:
        row = self._items.get(connection, op.namespace, op.key)
        return Item(**_fields(row)) if row else None

    def _search(
        self, op: SearchOp, wanted: Callable[[Any], bool] | None, connection: Connection
    ) -> list[SearchItem]:
        rows = self._items.search(
            connection, op.namespace_prefix, wanted, slice(op.offset, op.offset + op.limit)
        )
        return [SearchItem(**_fields(row)) for row in rows]

    def _list(self, op: ListNamespacesOp, connection: Connection) -> list[Namespace]:
        found = {
            namespace[: op.max_depth]
            for namespace in self._items.namespaces(connection)
            if all(_fits(namespace, condition) for condition in op.match_conditions or ())
        }
        return sorted(found)[op.offset : op.offset + op.limit]


def _json(value: Mapping[str, Any]) -> str:
    def refuse(part: object) -> None:
        raise UnsavableState(f"The store keeps JSON, which a value of type {type(part).__qualname__} is not.")

    try:
        return json.dumps(dict(value), default=partial(to_jsonable_python, fallback=refuse))
    except (TypeError, ValueError, RecursionError) as error:
        raise UnsavableState(f"The store keeps JSON objects, and this value is not one: {error}.") from None


def _value(value: Mapping[str, Any]) -> str:
    if len(text := _json(value)) > MAX_ITEM_BYTES:
        raise UnsavableState(
            f"The item takes {len(text):,} bytes, and one may take at most {MAX_ITEM_BYTES:,}."
        )
    return text


def _fields(row: AnyRow) -> dict[str, Any]:
    times = {name: datetime.fromtimestamp(getattr(row, name), UTC) for name in ("created_at", "updated_at")}
    namespace = tuple(json.loads(row.namespace))
    return {"namespace": namespace, "key": json.loads(row.key), "value": json.loads(row.value), **times}


def _test(wanted: Any) -> Callable[[Any], bool]:
    """Turn a filter into a test of a value. An object has operators, or filters for the value's fields."""
    if not isinstance(wanted, dict):
        return lambda value: bool(value == wanted)
    tests = [
        _comparison(name, part) if name.startswith("$") else _field(name, _test(part))
        for name, part in wanted.items()
    ]
    return lambda value: all(test(value) for test in tests) if tests else isinstance(value, dict)


def _field(name: str, test: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, dict) and test(value.get(name))


def _comparison(name: str, other: Any) -> Callable[[Any], bool]:
    if name not in _OPERATORS:
        raise ValueError(f"A filter has no operator {name}. Use one of {', '.join(_OPERATORS)}.")

    def test(value: Any) -> bool:
        try:
            return bool(_OPERATORS[name](value, other))
        except TypeError:  # The field is missing, or of another type.
            return False

    return test


def _fits(namespace: Namespace, condition: MatchCondition) -> bool:
    path, step = condition.path, 1 if condition.match_type == "prefix" else -1
    pairs = zip(path[::step], namespace[::step], strict=False)
    return len(path) <= len(namespace) and all(wanted in ("*", label) for wanted, label in pairs)
