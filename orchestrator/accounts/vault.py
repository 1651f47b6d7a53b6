"""The credential store. Each method is part of a transaction, on a database thread."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from engines import clock
from engines.loop.gate import Link
from engines.loop.values import Caller
from orchestrator.accounts.keyring import Keyring, Unreadable
from orchestrator.accounts.owners import person_of, principal_of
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

    @property
    def link(self) -> Link:
        return Link(self.provider, self.owner)


class Vault(Journal):
    def __init__(self, keyring: Keyring, providers: Mapping[str, AccountProvider]) -> None:
        self.keyring = keyring
        self.providers = providers
        self.awaited_timer = PollTimer(1)
        """The timer of the loop that resumes waits for accounts."""

    def login_of(self, connection: Connection, caller: Caller) -> str | None:
        """The caller's GitHub login, if a signed assertion or GitHub itself has vouched for one."""
        if caller.sender:
            return caller.sender
        github = self.get(connection, Link(GITHUB, person_of(caller)))
        return github.login if github else None

    def find(self, connection: Connection, caller: Caller, provider: str) -> tuple[Link, Credential | None]:
        """The place where the caller's credential belongs, and the credential if it is there."""
        own = Link(provider, person_of(caller))
        login = self.login_of(connection, caller) if self.providers[provider].by_principal else None
        link = Link(provider, principal_of(login)) if login else own
        # Its own name still counts, since an operator can change how a provider is keyed.
        found = self.get(connection, link) or (self.get(connection, own) if login else None)
        return found.link if found else link, found

    def get(self, connection: Connection, link: Link) -> Credential | None:
        row = connection.execute(select(credentials).where(*_at(link))).first()
        return Credential(**row._asdict()) if row else None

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
        link, _ = self.find(connection, caller, provider)
        self._put(connection, link, token, subject=caller.subject, login=login, linked_at=clock.now())
        end_flows(connection, caller, provider)
        self.awaited_timer.expect()
        audit.record(connection, "link", "linked", caller, by=caller, name=provider, detail={"flow": how})
        if provider == GITHUB and login:
            self._hand_to_principal(connection, person_of(caller), principal_of(login))

    def discard(
        self, connection: Connection, caller: Caller, credential: Credential, why: str | None
    ) -> bool:
        """Delete a credential, or return False if it has changed. `why` is None if its owner unlinks it."""
        gone = connection.execute(delete(credentials).where(*_unchanged(credential))).rowcount
        if gone and why:
            audit.record(
                connection, "link", "expired", caller, name=credential.provider, detail={"cause": why}
            )
        elif gone:
            audit.record(connection, "link", "unlinked", caller, by=caller, name=credential.provider)
        return bool(gone)

    def lease(self, connection: Connection, credential: Credential, seconds: float) -> bool:
        now = clock.now()
        free = update(credentials).where(*_unchanged(credential), credentials.c.leased_until <= now)
        return bool(connection.execute(free.values(leased_until=now + seconds)).rowcount)

    def renew(self, connection: Connection, credential: Credential, token: AccountToken | None) -> None:
        """End the lease, with a new token or without."""
        change = self._columns(credential.link, token) if token else {"leased_until": 0}
        connection.execute(update(credentials).where(*_unchanged(credential)).values(change))

    def subject_erased(self, connection: Connection, subject: str) -> None:
        theirs = credentials.c.subject == subject
        # What the same person linked by webhook is theirs too.
        if login := self.login_of(connection, Caller(subject)):
            theirs |= credentials.c.owner == principal_of(login)
        connection.execute(delete(credentials).where(theirs))
        connection.execute(delete(link_flows).where(link_flows.c.subject == subject))

    def _hand_to_principal(self, connection: Connection, person: str, principal: str) -> None:
        """Move a person's accounts to their principal, which would hide them. Of two, the later stays."""
        shared = [name for name, provider in self.providers.items() if provider.by_principal]
        for own in filter(None, [self.get(connection, Link(name, person)) for name in shared]):
            link = Link(own.provider, principal)
            try:
                token = self.token(own)
            except Unreadable:
                continue
            if (there := self.get(connection, link)) is None or there.linked_at < own.linked_at:
                self._put(
                    connection, link, token, subject=own.subject, login=own.login, linked_at=own.linked_at
                )
            connection.execute(delete(credentials).where(*_at(own.link)))

    def _put(self, connection: Connection, link: Link, token: AccountToken, **columns: object) -> None:
        row = columns | self._columns(link, token)
        if not connection.execute(update(credentials).where(*_at(link)).values(row)).rowcount:
            connection.execute(insert(credentials).values(**asdict(link), **row))

    def _columns(self, link: Link, token: AccountToken) -> dict[str, object]:
        return {
            "sealed": self.keyring.seal(json.dumps(asdict(token)), *_names(link)),
            "version": new_revision(),
            "expires_at": token.expires_at,
            "leased_until": 0,
            "updated_at": clock.now(),
        }


def _names(link: Link) -> tuple[str, ...]:
    return credentials.name, link.owner, link.provider


def end_flows(connection: Connection, caller: Caller, provider: str) -> None:
    theirs = link_flows.c.owner == person_of(caller), link_flows.c.provider == provider
    connection.execute(delete(link_flows).where(*theirs))


def _at(link: Link) -> tuple[ColumnElement[bool], ...]:
    return credentials.c.owner == link.owner, credentials.c.provider == link.provider


def _unchanged(credential: Credential) -> tuple[ColumnElement[bool], ...]:
    return *_at(credential.link), credentials.c.version == credential.version
