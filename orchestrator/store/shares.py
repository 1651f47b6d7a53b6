"""The links that show a conversation to whoever has them."""

from dataclasses import asdict, dataclass

from sqlalchemy import ColumnElement, Connection, delete, insert, select

from engines import clock
from engines.loop.values import Caller
from orchestrator.errors import NotFound, TooMany
from orchestrator.keys import derived, digest_of
from orchestrator.store import audit, queue
from orchestrator.store.page_tables import shares

MAX_LINKS = 100


@dataclass(frozen=True, slots=True)
class Share:
    digest: str
    conversation_id: str
    expires_at: float


def add(connection: Connection, key: str, seconds: float, seed: str, owner: Caller) -> tuple[str, Share]:
    def link(expires_at: float) -> tuple[str, Share]:
        # With the expiry in it, the same seed never brings back a link that was revoked or has expired.
        secret = derived(seed, f"{expires_at:.6f}")
        return secret, Share(digest_of(secret), key, expires_at)

    conversation = queue.lock(connection, key)
    if conversation is None or conversation.subject != owner.subject:
        raise NotFound("The conversation was erased.")
    current = of(connection, key)
    for secret, share in (link(each.expires_at) for each in current):
        if share in current:
            return secret, share
    if len(current) >= MAX_LINKS:
        message = (
            f"This conversation already has {MAX_LINKS} links. Stop sharing it, and then make a new one."
        )
        raise TooMany(message, code="too_many_links")
    connection.execute(
        delete(shares).where(shares.c.conversation_id == key, shares.c.expires_at <= clock.now())
    )
    secret, share = link(clock.now() + seconds)
    connection.execute(insert(shares), asdict(share))
    detail = {"expires_at": round(share.expires_at)}
    audit.record(connection, "share", "created", owner, by=owner, conversation_id=key, detail=detail)
    return secret, share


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
