"""Reads approvals that have closed, for those who decide them."""

from collections.abc import Collection

from sqlalchemy import Connection, func, select

from engines.loop.waits import Wait
from orchestrator.store.audit import ERASED
from orchestrator.store.codec import WAIT
from orchestrator.store.tables import conversations, waits

_IN_REACH = func.substr(conversations.c.subject, 1, len(ERASED)) != ERASED
"""A conversation whose erasure is pending still has its rows."""


def edits_of(connection: Connection, wait_ids: Collection[str]) -> dict[str, Wait]:
    """Those of these approvals that were edited and have not been erased, by id."""
    query = select(waits.c.body).join(conversations).where(waits.c.id.in_(wait_ids), _IN_REACH)
    found = map(WAIT.read, connection.scalars(query) if wait_ids else ())
    return {wait.id: wait for wait in found if wait and wait.original is not None}
