"""The links that show a conversation to whoever has them."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, insert, select

from engines import clock
from orchestrator.store.page_tables import shares


@dataclass(frozen=True, slots=True)
class Share:
    digest: str
    conversation_id: str
    expires_at: float


def add(connection: Connection, share: Share) -> None:
    ours = shares.c.conversation_id == share.conversation_id
    connection.execute(delete(shares).where(ours, shares.c.expires_at <= clock.now()))
    connection.execute(
        insert(shares).values(
            digest=share.digest, conversation_id=share.conversation_id, expires_at=share.expires_at
        )
    )


def get(connection: Connection, digest: str) -> Share | None:
    return next(iter(_current(connection, shares.c.digest == digest)), None)


def of(connection: Connection, conversation_id: str) -> list[Share]:
    return _current(connection, shares.c.conversation_id == conversation_id)


def revoke_all(connection: Connection, conversation_id: str) -> None:
    connection.execute(delete(shares).where(shares.c.conversation_id == conversation_id))


def _current(connection: Connection, condition: ColumnElement[bool]) -> list[Share]:
    query = select(shares).where(condition, shares.c.expires_at > clock.now()).order_by(shares.c.expires_at)
    return [Share(row.digest, row.conversation_id, row.expires_at) for row in connection.execute(query)]
