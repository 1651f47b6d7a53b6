"""Keeps the items of each response's request.

A client may resend thousands. So each is stored once, with a number, and a response lists ranges of numbers.
"""

import hashlib
import json
from collections import Counter
from itertools import count

from pydantic_core import to_json
from sqlalchemy import Connection, bindparam, delete, func, select

from engines.loop.values import Json
from orchestrator.errors import NotFound
from orchestrator.store.reading import MAX_READ_CHARS
from orchestrator.store.records import TurnRecord
from orchestrator.store.response_tables import response_inputs, responses
from orchestrator.store.rows import BATCH, insert_all
from orchestrator.store.tables import turns

_ITEM = response_inputs.c
_OURS = _ITEM.conversation_id == bindparam("key")
_NUMBERS = select(_ITEM.digest, _ITEM.number).where(_OURS)
_SOME_NUMBERS = _NUMBERS.where(_ITEM.digest.in_(bindparam("digests", expanding=True)))
_BOUNDS = select(*(select(of(_ITEM.number)).where(_OURS).scalar_subquery() for of in (func.min, func.max)))


def add(connection: Connection, conversation_id: str, items: list[Json], is_new: bool) -> str:
    """Store the items that the conversation lacks, under its lock, and give the ranges of all, as JSON."""
    rows, numbers, (lowest, highest) = _rows_of(items), dict[str, int](), (None, None)
    digests = [*rows]
    if not is_new:
        wanted = {"key": conversation_id, "digests": digests}
        query = _NUMBERS if len(digests) > BATCH else _SOME_NUMBERS  # Most of so many are resent.
        numbers = {row.digest: row.number for row in connection.execute(query, wanted)}
        lowest, highest = connection.execute(_BOUNDS, wanted).one()
    end = max((at + 1 for at, digest in enumerate(digests) if digest in numbers), default=0)
    # These, such as instructions with the time in them, would otherwise split every later request's range.
    changed = [digest for digest in digests[:end] if digest not in numbers]
    new = dict(zip(changed, count((lowest or 0) - len(changed))))
    new |= zip(digests[end:], count((highest or 0) + 1))
    place = {"conversation_id": conversation_id}
    insert_all(connection, response_inputs, [place | rows[key] | {"number": n} for key, n in new.items()])
    numbers |= new
    return json.dumps(_ranges_of([numbers[digest] for digest in digests]))


def page(
    connection: Connection, record: TurnRecord, after: str | None, newest_first: bool, limit: int
) -> tuple[list[Json], bool]:
    """Up to `limit` items, or fewer if they are large, and whether there are more."""
    if (
        inputs := connection.scalar(select(responses.c.inputs).where(responses.c.turn_id == record.id))
    ) is None:
        raise NotFound("This response was stored by a release that kept no input items.")
    ours, prefix = _ITEM.conversation_id == record.conversation_id, f"item_{record.id.partition('-')[2]}_"
    numbers = (number for start, stop in json.loads(inputs) for number in range(start, stop))
    left = [(f"{prefix}{place}", number) for place, number in enumerate(numbers)]
    left = left[::-1] if newest_first else left
    if after:
        with_id = select(_ITEM.number).where(ours, _ITEM.id == after)
        named = set(connection.scalars(with_id)) if after.isprintable() else ()
        at = next(
            (at for at, (own_id, number) in enumerate(left) if own_id == after or number in named), None
        )
        if at is None:
            raise NotFound("after: the response has no such input item.", param="after")
        left = left[at + 1 :]
    wanted = select(_ITEM.number, _ITEM.body).where(ours, _ITEM.number.in_(each[1] for each in left[:limit]))
    bodies = {row.number: row.body for row in connection.execute(wanted)}
    found, size = list[Json](), 0
    for own_id, number in left[:limit]:
        if number not in bodies:
            raise NotFound("The response was deleted.")
        if (size := size + len(bodies[number])) > MAX_READ_CHARS and found:
            break
        item = json.loads(bodies[number])
        found.append(item | {"id": item["id"] or own_id})
    return found, len(found) < len(left)


def drop_unused(connection: Connection, conversation_id: str) -> None:
    """Delete the items that no response of the conversation lists any more."""
    ours = _ITEM.conversation_id == conversation_id
    unused, reach = set(connection.scalars(select(_ITEM.number).where(ours))), None
    lists = select(responses.c.inputs).join(turns).where(turns.c.conversation_id == conversation_id)
    ranges = [each for inputs in connection.scalars(lists) for each in json.loads(inputs or "[]")]
    for start, stop in sorted(ranges):  # They overlap, and each number is visited once.
        reach = start if reach is None else max(start, reach)
        unused.difference_update(range(reach, stop))
        reach = max(reach, stop)
    numbers = [*unused]
    for at in range(0, len(numbers), BATCH):
        connection.execute(delete(response_inputs).where(ours, _ITEM.number.in_(numbers[at : at + BATCH])))


def _rows_of(items: list[Json]) -> dict[str, Json]:
    """A row for each item, by digest. An item that a request has twice gets two, so its range stays whole."""
    rows, taken, seen = dict[str, Json](), set[str](), Counter[str]()
    for item in items:
        # An id is a cursor, so only its first item keeps it.
        item_id = None if item.get("id") in taken else item.get("id") or None
        taken.add(item_id or "")
        body = to_json(item | {"id": item_id}, inf_nan_mode="null")
        seen[same := hashlib.sha256(body).hexdigest()[:20]] += 1
        digest = f"{same}-{seen[same]}"
        rows[digest] = {"digest": digest, "id": item_id, "body": body.decode()}
    return rows


def _ranges_of(numbers: list[int]) -> list[list[int]]:
    ranges: list[list[int]] = []
    for number in numbers:
        if ranges and ranges[-1][1] == number:
            ranges[-1][1] += 1
        else:
            ranges.append([number, number + 1])
    return ranges
