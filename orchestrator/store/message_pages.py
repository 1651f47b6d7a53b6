"""Reads the top frame's whole transcript a page at a time, as a model would read it with no summary."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection, select

from engines.loop.context import with_late_results
from engines.loop.tasks import TOP
from engines.loop.values import Message
from engines.loop.waits import WaitKind
from orchestrator.store.codec import MESSAGE
from orchestrator.store.loading import leave_out_broken_rounds
from orchestrator.store.reading import MAX_READ_CHARS
from orchestrator.store.tables import messages, waits

_IDS_AT_ONCE = 1000
_ROWS_AT_ONCE = 20
"""Few, since a message can be large, and a read on PostgreSQL can have no cursor."""


@dataclass(frozen=True, slots=True)
class MessagePage:
    messages: list[Message]
    next_start: int | None
    """The position at which the next page starts, if there is one."""


def read(connection: Connection, conversation_id: str, start: int, limit: int) -> MessagePage:
    """A page of the top frame. It never parts a call from its result, so one round may exceed the limits."""
    found, chars = list[Message](), 0
    for position, group, size in _groups(connection, conversation_id, start):
        leave_out_broken_rounds(group)
        shown = with_late_results(group, position)
        chars += size
        if found and (len(found) + len(shown) > limit or chars > MAX_READ_CHARS):
            return MessagePage(found, position)
        # After an edit, an old cursor can point into the middle of a round.
        found += shown if group[0].role != "tool" else ()
    return MessagePage(found, None)


def not_links(connection: Connection, wait_ids: set[str]) -> set[str]:
    """Those of these waits that are known not to be for linking an account."""
    some = sorted(wait_ids)[:_IDS_AT_ONCE]
    return set(
        connection.scalars(select(waits.c.id).where(waits.c.id.in_(some), waits.c.kind != WaitKind.LINK))
    )


def _groups(connection: Connection, key: str, start: int) -> Iterator[tuple[int, list[Message], int]]:
    """Each message together with the results that follow it, after its position and before their size."""
    top = select(messages.c.body).where(messages.c.conversation_id == key, messages.c.frame == TOP)
    group, size, has_more = list[Message](), 0, True
    while has_more:
        rest = top.where(messages.c.position >= start + len(group)).order_by(messages.c.position)
        bodies = connection.scalars(rest.limit(_ROWS_AT_ONCE)).all()
        has_more = len(bodies) == _ROWS_AT_ONCE
        for body in bodies:
            message = MESSAGE.load(body)
            if group and message.role != "tool":
                yield start, group, size
                start, group, size = start + len(group), [], 0
            group.append(message)
            size += len(body)
    if group:
        yield start, group, size
