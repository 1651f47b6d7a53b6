"""The credential store. Each method is part of a transaction, on a database thread.

A credential stays under the person who linked it. If its provider is keyed by principal, it also serves those
who are proved to be the same principal, for as long as both proofs stand. Of several, the latest is used.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Select,
    Text,
    delete,
    false,
    func,
    insert,
    select,
    update,
)

from engines import clock
from engines.loop.gate import Link
from engines.loop.values import Caller
from orchestrator.accounts.keyring import Keyring
from orchestrator.accounts.owners import PRINCIPAL, person_of, principal_of, sender_in
from orchestrator.accounts.providers import GITHUB, AccountProvider
from orchestrator.store import audit
from orchestrator.store.account_tables import credentials, link_flows
from orchestrator.store.journal import Journal
from orchestrator.store.polling import PollTimer
from orchestrator.store.queue import new_revision


@dataclass(frozen=True, slots=True)
class AccountToken:
    value: str = field(repr=False)
    refresh: str | None = field(default=None, repr=False)
    expires_at: float | None = None
    granted: bool = False
    """Whether it came from an OAuth flow of ours, and was not pasted."""
    audience: str | None = None
    """The URL of the MCP server that it is for. It is sent nowhere else."""
    grant: str | None = field(default=None, repr=False)
    """The MCP SDK's record of it, with the issuer's endpoints, the client and the scopes."""


@dataclass(frozen=True, slots=True)
class Credential:
    owner: str
    provider: str
    subject: str
    sealed: str
    login: str | None
    version: int
    expires_at: float | None
    leased_until: float
    linked_at: float
    updated_at: float
    principal: str | None
    failures: int
    retry_at: float
    wanted_scopes: str | None

    @property
    def link(self) -> Link:
        return Link(self.provider, self.owner)


class Vault(Journal):
    def __init__(
        self, keyring: Keyring, providers: Mapping[str, AccountProvider], gateway_role: str = "gateway"
    ) -> None:
        self.keyring = keyring
        self.providers = providers
        self.shared = {name for name, provider in providers.items() if provider.by_principal}
        self._gateway_role = gateway_role
        self.awaited_timer = PollTimer(1)
        """The timer of the loops that resume waits for accounts."""

    def principal(self, connection: Connection, caller: Caller) -> str | None:
        """The caller's principal, if a signed assertion or an OAuth flow at GitHub has proved one."""
        if caller.sender:
            return principal_of(caller.sender)
        github = _at(Link(GITHUB, person_of(caller)))
        return (
            connection.scalar(select(credentials.c.principal).where(*github, is_proof(credentials))) or None
        )

    def find(self, connection: Connection, caller: Caller, provider: str) -> tuple[Link, Credential | None]:
        """The name of the caller's account, and its credential if it is linked."""
        principal = self.principal(connection, caller) if provider in self.shared else None
        latest = next(iter(self.all_of(connection, caller, provider)), None)
        return Link(provider, principal or person_of(caller)), latest

    def all_of(self, connection: Connection, caller: Caller, provider: str) -> list[Credential]:
        """The caller's credentials, latest first. Each of a principal's people may have brought one."""
        theirs = self._linked_by(caller)
        if provider in self.shared and (principal := self.principal(connection, caller)):
            theirs |= credentials.c.owner.in_(people_of(principal))
        query = select(credentials).where(credentials.c.provider == provider, theirs)
        return credentials_where(connection, query.order_by(credentials.c.linked_at.desc()))

    def unconfigured(self, connection: Connection, caller: Caller) -> list[str]:
        """The providers at which the caller has an account, and which the operator has since removed."""
        stored = connection.scalars(select(credentials.c.provider).where(self._linked_by(caller)))
        return sorted({*stored} - {*self.providers})

    def get(self, connection: Connection, link: Link) -> Credential | None:
        return next(iter(credentials_where(connection, select(credentials).where(*_at(link)))), None)

    def token(self, credential: Credential) -> AccountToken:
        return AccountToken(**json.loads(self.keyring.open(credential.sealed, *_names(credential.link))))

    def store(
        self,
        connection: Connection,
        caller: Caller,
        provider: str,
        token: AccountToken,
        login: str | None,
        how: str,
    ) -> None:
        link = Link(provider, person_of(caller))
        for replaced in self.all_of(connection, caller, provider):
            if replaced.link != link:
                _delete(connection, replaced)
        self._put(connection, link, token, caller.subject, login, clock.now())
        self.note_linked(connection, caller, provider, how)

    def note_linked(self, connection: Connection, caller: Caller, provider: str, how: str) -> None:
        end_flows(connection, caller, provider)
        self.awaited_timer.expect()
        audit.record(connection, "link", "linked", caller, by=caller, name=provider, detail={"flow": how})

    def discard(
        self, connection: Connection, caller: Caller, credential: Credential, why: str | None
    ) -> bool:
        """Delete a credential and those that it hid, or return False if it has changed.

        `why` is None if its owner unlinks it.
        """
        theirs = self.all_of(connection, caller, credential.provider)
        if not _delete(connection, credential):
            return False
        for other in theirs:
            if other.linked_at < credential.linked_at:
                _delete(connection, other)
        audit_removal(connection, caller, credential.provider, why)
        return True

    def lease(self, connection: Connection, credential: Credential, seconds: float) -> bool:
        now = clock.now()
        free = credentials.c.leased_until <= now, credentials.c.retry_at <= now
        claim = update(credentials).where(*_unchanged(credential), *free)
        return bool(connection.execute(claim.values(leased_until=now + seconds)).rowcount)

    def renew(self, connection: Connection, credential: Credential, token: AccountToken) -> None:
        """End the lease with a new token."""
        change = self._columns(credential.link, token)
        connection.execute(update(credentials).where(*_unchanged(credential)).values(change))

    def postpone(self, connection: Connection, credential: Credential, seconds: float) -> None:
        """End the lease after a failure, and let no process try again for so many seconds."""
        later = {"leased_until": 0, "failures": credentials.c.failures + 1, "retry_at": clock.now() + seconds}
        connection.execute(update(credentials).where(*_unchanged(credential)).values(later))

    def want_scopes(self, connection: Connection, credential: Credential, scopes: Sequence[str]) -> None:
        """Note what the next link must add. The credential still serves the calls that need no more."""
        same_link = *_at(credential.link), credentials.c.linked_at == credential.linked_at
        wanted = " ".join(scopes) or None
        connection.execute(update(credentials).where(*same_link).values(wanted_scopes=wanted))

    def subject_erased(self, connection: Connection, subject: str) -> None:
        theirs = credentials.c.subject == subject
        # What the same person linked by webhook is theirs too.
        if principal := self.principal(connection, Caller(subject)):
            theirs |= credentials.c.owner.in_(people_of(principal)) & credentials.c.provider.in_(self.shared)
        connection.execute(delete(credentials).where(theirs))
        connection.execute(delete(link_flows).where(link_flows.c.subject == subject))

    def record_principal(self, connection: Connection, credential: Credential) -> None:
        principal = proved_principal(credential.link, self.token(credential), credential.login)
        connection.execute(update(credentials).where(*_unchanged(credential)).values(principal=principal))

    def move(self, connection: Connection, credential: Credential, owner: str) -> None:
        """Put a credential under another name, unless it is being refreshed. Of two, the later stays."""
        token, link = self.token(credential), Link(credential.provider, owner)
        if _delete(connection, credential, credentials.c.leased_until <= clock.now()):
            there = self.get(connection, link)
            if there is None or there.linked_at < credential.linked_at:
                self._put(connection, link, token, credential.subject, credential.login, credential.linked_at)

    def _linked_by(self, caller: Caller) -> ColumnElement[bool]:
        """The caller's own rows, and those of theirs that 0.1.0 left under a principal. See `upgrading`."""
        left: ColumnElement[bool] = func.substr(credentials.c.owner, 1, len(PRINCIPAL)) == PRINCIPAL
        if caller.sender:
            left = credentials.c.owner == principal_of(caller.sender)
        elif self._gateway_role in caller.roles:
            # Any of its senders could have linked them.
            left = false()
        return (credentials.c.owner == person_of(caller)) | (left & (credentials.c.subject == caller.subject))

    def _put(
        self,
        connection: Connection,
        link: Link,
        token: AccountToken,
        subject: str,
        login: str | None,
        linked_at: float,
    ) -> None:
        row = self._columns(link, token) | {"subject": subject, "login": login, "linked_at": linked_at}
        row |= {"principal": proved_principal(link, token, login), "wanted_scopes": None}
        if not connection.execute(update(credentials).where(*_at(link)).values(row)).rowcount:
            connection.execute(insert(credentials).values(**asdict(link), **row))

    def _columns(self, link: Link, token: AccountToken) -> dict[str, object]:
        # Unset fields are left out, since earlier releases refuse one that they do not know.
        fields = {name: value for name, value in asdict(token).items() if value is not None}
        return {
            "sealed": self.keyring.seal(json.dumps(fields), *_names(link)),
            "version": new_revision(),
            "expires_at": token.expires_at,
            "leased_until": 0,
            "failures": 0,
            "retry_at": 0,
            "updated_at": clock.now(),
        }


def audit_removal(connection: Connection, caller: Caller, provider: str, why: str | None) -> None:
    if why:
        audit.record(connection, "link", "expired", caller, name=provider, detail={"cause": why})
    else:
        audit.record(connection, "link", "unlinked", caller, by=caller, name=provider)


def proved_principal(link: Link, token: AccountToken, login: str | None) -> str:
    """The principal that a row proves its owner to be, or "". Anyone may have been handed a pasted token."""
    if sender := sender_in(link.owner):
        return principal_of(sender)
    return principal_of(login) if link.provider == GITHUB and token.granted and login else ""


def is_proof(rows: FromClause) -> ColumnElement[bool]:
    """Whether a row's principal stands. 0.1.0 leaves that column as it is when it replaces an account."""
    return rows.c.owner.contains("/") | (rows.c.principal == PRINCIPAL + func.lower(rows.c.login, type_=Text))


def people_of(principal: str | ColumnElement[str]) -> Select[Any]:
    proofs = credentials.alias()
    return select(proofs.c.owner).where(proofs.c.principal == principal, is_proof(proofs))


def credentials_where(connection: Connection, query: Select[Any]) -> list[Credential]:
    return [Credential(**row) for row in connection.execute(query).mappings()]


def _delete(connection: Connection, credential: Credential, *conditions: ColumnElement[bool]) -> bool:
    return bool(connection.execute(delete(credentials).where(*_unchanged(credential), *conditions)).rowcount)


def _names(link: Link) -> tuple[str, ...]:
    return credentials.name, link.owner, link.provider


def end_flows(connection: Connection, caller: Caller, provider: str) -> None:
    theirs = link_flows.c.owner == person_of(caller), link_flows.c.provider == provider
    connection.execute(delete(link_flows).where(*theirs))


def _at(link: Link) -> tuple[ColumnElement[bool], ...]:
    return credentials.c.owner == link.owner, credentials.c.provider == link.provider


def _unchanged(credential: Credential) -> tuple[ColumnElement[bool], ...]:
    return *_at(credential.link), credentials.c.version == credential.version
