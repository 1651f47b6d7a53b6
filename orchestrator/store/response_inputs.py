"""Keeps the items of each response's request. A client may resend thousands, so each is stored once."""

import hashlib
import json

from pydantic_core import to_json
from sqlalchemy import Connection, delete, select

from engines.loop.values import Json
from orchestrator.errors import NotFound
from orchestrator.store.reading import MAX_READ_CHARS
from orchestrator.store.records import TurnRecord
from orchestrator.store.response_tables import response_inputs, responses
from orchestrator.store.rows import BATCH, insert_all
from orchestrator.store.tables import turns

_ITEM = response_inputs.c


def add(connection: Connection, conversation_id: str, items: list[Json]) -> str:
    """Store the items that the conversation lacks, and give the digests of all, as JSON."""
    digests, taken, bodies = list[str](), set[str](), dict[str, tuple[str | None, str]]()
    for item in items:
        # An id is a cursor, so only its first item keeps it.
        item_id = None if item.get("id") in taken else item.get("id") or None
        taken.add(item_id or "")
        body = to_json(item | {"id": item_id}, inf_nan_mode="null")
        digests.append(hashlib.sha256(body).hexdigest()[:20])
        bodies[digests[-1]] = item_id, body.decode()
    if len(bodies) > BATCH:  # Most of so many are resent.
        for digest in connection.scalars(
            select(_ITEM.digest).where(_ITEM.conversation_id == conversation_id)
        ):
            bodies.pop(digest, None)
    rows = [
        {"conversation_id": conversation_id, "digest": digest, "id": item_id, "body": body}
        for digest, (item_id, body) in bodies.items()
    ]
    insert_all(connection, response_inputs, rows, "ON CONFLICT DO NOTHING")
    return json.dumps(digests)


def page(
    connection: Connection, record: TurnRecord, after: str | None, newest_first: bool, limit: int
) -> tuple[list[Json], bool]:
    """Up to `limit` items, or fewer if they are large, and whether there are more."""
    if (
        inputs := connection.scalar(select(responses.c.inputs).where(responses.c.turn_id == record.id))
    ) is None:
        raise NotFound("This response was stored by a release that kept no input items.")
    ours, prefix = _ITEM.conversation_id == record.conversation_id, f"item_{record.id.partition('-')[2]}_"
    left = [(f"{prefix}{place}", digest) for place, digest in enumerate(json.loads(inputs))]
    left = left[::-1] if newest_first else left
    if after:
        with_id = select(_ITEM.digest).where(ours, _ITEM.id == after)
        named = set(connection.scalars(with_id)) if after.isprintable() else ()
        at = next(
            (at for at, (own_id, digest) in enumerate(left) if own_id == after or digest in named), None
        )
        if at is None:
            raise NotFound("after: the response has no such input item.", param="after")
        left = left[at + 1 :]
    wanted = select(_ITEM.digest, _ITEM.body).where(ours, _ITEM.digest.in_(each[1] for each in left[:limit]))
    bodies = {row.digest: row.body for row in connection.execute(wanted)}
    found, size = list[Json](), 0
    for own_id, digest in left[:limit]:
        if digest not in bodies:
            raise NotFound("The response was deleted.")
        if (size := size + len(bodies[digest])) > MAX_READ_CHARS and found:
            break
        item = json.loads(bodies[digest])
        found.append(item | {"id": item["id"] or own_id})
    return found, len(found) < len(left)


def drop_unused(connection: Connection, conversation_id: str) -> None:
    """Delete the items that no response of the conversation lists any more."""
    ours = _ITEM.conversation_id == conversation_id
    unused = set(connection.scalars(select(_ITEM.digest).where(ours)))
    lists = select(responses.c.inputs).join(turns).where(turns.c.conversation_id == conversation_id)
    with connection.execute(lists, execution_options={"yield_per": 10}) as rows:
        for inputs in rows.scalars():
            unused.difference_update(json.loads(inputs or "[]"))
    digests = [*unused]
    for at in range(0, len(digests), BATCH):
        connection.execute(delete(response_inputs).where(ours, _ITEM.digest.in_(digests[at : at + BATCH])))
