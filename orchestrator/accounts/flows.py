"""OAuth flows that are under way. They are rows, so any process can finish one, also after a restart."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from sqlalchemy import ColumnElement, Connection, delete, exists, func, insert, select, update

from engines import clock
from engines.loop.values import Caller
from orchestrator.accounts.keyring import Keyring, Unreadable
from orchestrator.accounts.owners import person_of
from orchestrator.accounts.vault import AccountToken
from orchestrator.store.account_tables import link_flows
from orchestrator.store.codec import Codec
from orchestrator.store.page_tables import sign_ins

Stage = Literal["device", "authcode", "browser", "exchanging", "held", "failed"]
"""A flow's stage. `browser` is `authcode` from our page. `held` has a token that awaits confirmation.

A `failed` one is kept for a while, so that its owner can be told why."""

MAX_OPEN_FLOWS = 8


@dataclass(frozen=True, slots=True)
class Flow:
    id: str
    caller: Caller
    provider: str
    stage: Stage
    expires_at: float
    url: str = field(default="", repr=False)
    secret: str = field(default="", repr=False)
    """The device code, the PKCE verifier, or the MCP SDK's record of the request."""
    user_code: str | None = None
    interval: float | None = None
    cookie: str | None = field(default=None, repr=False)
    token: AccountToken | None = None
    login: str | None = None
    sign_in: str | None = None
    """The digest of the page sign-in that began it."""
    failure: str | None = None
    gateway_key: str | None = None
    """Set if the gateway runs the flow, and will keep the account under this name."""


_FLOW = Codec[Flow](Flow)


def flow_id(presented: str) -> str:
    """The id for a flow's `state` or confirmation code, so that neither is stored in the clear."""
    return hashlib.sha256(presented.encode(errors="replace")).hexdigest()


class Flows:
    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    def add(self, connection: Connection, flow: Flow) -> None:
        theirs = link_flows.c.owner == person_of(flow.caller), link_flows.c.provider == flow.provider
        newest = select(link_flows.c.id).where(*theirs).order_by(link_flows.c.expires_at.desc())
        connection.execute(delete(link_flows).where(*theirs, link_flows.c.stage == "failed"))
        surplus = connection.execute(newest.offset(MAX_OPEN_FLOWS - 1)).scalars().all()
        connection.execute(delete(link_flows).where(link_flows.c.id.in_(surplus)))
        connection.execute(
            insert(link_flows).values(
                id=flow.id,
                owner=person_of(flow.caller),
                provider=flow.provider,
                subject=flow.caller.subject,
                stage=flow.stage,
                sealed=self._sealed(flow),
                poll_at=clock.now() + flow.interval if flow.interval else None,
                expires_at=flow.expires_at,
                sign_in=flow.sign_in,
            )
        )

    def get(self, connection: Connection, key: str, *stages: Stage) -> Flow | None:
        found = self._where(connection, link_flows.c.id == key, link_flows.c.stage.in_(stages))
        return found[0] if found else None

    def latest(
        self, connection: Connection, caller: Caller, provider: str, stage: Stage, lasting: float = 0
    ) -> Flow | None:
        theirs = link_flows.c.owner == person_of(caller), link_flows.c.provider == provider
        fresh = link_flows.c.expires_at > clock.now() + lasting
        return next(iter(self._where(connection, *theirs, fresh, link_flows.c.stage == stage)), None)

    def claim_callback(self, connection: Connection, key: str) -> Flow | None:
        """Take the flow that a callback belongs to. Each `state` works once."""
        if (flow := self.get(connection, key, "authcode", "browser")) is None:
            return None
        unspent = update(link_flows).where(link_flows.c.id == key, link_flows.c.stage == flow.stage)
        return flow if connection.execute(unspent.values(stage="exchanging")).rowcount else None

    def next_poll_at(self, connection: Connection) -> float | None:
        """When a device flow is next due to be polled, or None if there is none."""
        return connection.execute(select(func.min(link_flows.c.poll_at))).scalar()

    def claim_polls(self, connection: Connection, most: int, seconds: float) -> list[Flow]:
        """Lease the device flows that are due, so that no other process polls them for `seconds`."""
        due = link_flows.c.poll_at <= clock.now()
        some = select(link_flows.c.id).where(due).order_by(link_flows.c.poll_at).limit(most)
        claim = update(link_flows).where(link_flows.c.id.in_(some), due)
        claimed = connection.execute(claim.values(poll_at=clock.now() + seconds).returning(link_flows.c.id))
        return self._where(connection, link_flows.c.id.in_(claimed.scalars().all()))

    def poll_later(self, connection: Connection, flow: Flow, seconds: float) -> None:
        later = {"sealed": self._sealed(flow), "poll_at": clock.now() + seconds}
        connection.execute(update(link_flows).where(link_flows.c.id == flow.id).values(later))

    def remove(self, connection: Connection, flow: Flow) -> bool:
        """Remove a flow. False if a sign-out, an unlink, an erasure or another link has ended it already."""
        ours = delete(link_flows).where(link_flows.c.id == flow.id, _signed_in())
        return bool(connection.execute(ours).rowcount)

    def remove_expired(self, connection: Connection) -> None:
        connection.execute(delete(link_flows).where((link_flows.c.expires_at <= clock.now()) | ~_signed_in()))

    def _sealed(self, flow: Flow) -> str:
        return self._keyring.seal(_FLOW.dump(flow), link_flows.name, flow.id)

    def _where(self, connection: Connection, *conditions: ColumnElement[bool]) -> list[Flow]:
        query = select(link_flows).where(link_flows.c.expires_at > clock.now(), _signed_in(), *conditions)
        found = []
        for row in connection.execute(query.order_by(link_flows.c.expires_at.desc())).all():
            with suppress(Unreadable):  # Nothing is lost with a flow: the user starts another.
                found.append(_FLOW.load(self._keyring.open(row.sealed, link_flows.name, row.id)))
        return found


def _signed_in() -> ColumnElement[bool]:
    """Whether the sign-in that began a flow still stands, if one did. The browser may be another's by now."""
    stands = exists().where(sign_ins.c.digest == link_flows.c.sign_in, sign_ins.c.expires_at > clock.now())
    return link_flows.c.sign_in.is_(None) | stands
