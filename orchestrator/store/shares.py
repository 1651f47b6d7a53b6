"""The links that show a conversation to whoever has them."""

from dataclasses import asdict, dataclass

from sqlalchemy import ColumnElement, Connection, delete, insert, select

from engines import clock
from engines.loop.values import Caller
from orchestrator.errors import NotFound, TooMany
from orchestrator.store import audit, queue
from orchestrator.store.page_tables import shares

MAX_LINKS = 100


@dataclass(frozen=True, slots=True)
class Share:
    digest: str
    conversation_id: str
    expires_at: float


def add(connection: Connection, share: Share, owner: Caller) -> None:
    key, detail = share.conversation_id, {"expires_at": round(share.expires_at)}
    conversation = queue.lock(connection, key)
    if conversation is None or conversation.subject != owner.subject:
        raise NotFound("The conversation was erased.")
    if len(of(connection, key)) >= MAX_LINKS:
        message = (
            f"This conversation already has {MAX_LINKS} links. Stop sharing it, and then make a new one."
        )
        raise TooMany(message, code="too_many_links")
    connection.execute(
        delete(shares).where(shares.c.conversation_id == key, shares.c.expires_at <= clock.now())
    )
    connection.execute(insert(shares), asdict(share))
    audit.record(connection, "share", "created", owner, by=owner, conversation_id=key, detail=detail)


def get(connection: Connection, digest: str) -> Share | None:
    return next(iter(_current(connection, shares.c.digest == digest)), None)


def of(connection: Connection, conversation_id: str) -> list[Share]:
    return _current(connection, shares.c.conversation_id == conversation_id)


def revoke_all(connection: Connection, conversation_id: str, owner: Caller) -> None:
    if connection.execute(delete(shares).where(shares.c.conversation_id == conversation_id)).rowcount:
        audit.record(connection, "share", "revoked", owner, by=owner, conversation_id=conversation_id)


def _current(connection: Connection, condition: ColumnElement[bool]) -> list[Share]:
    query = select(shares).where(condition, shares.c.expires_at > clock.now()).order_by(shares.c.expires_at)
    return [Share(*row) for row in connection.execute(query)]
