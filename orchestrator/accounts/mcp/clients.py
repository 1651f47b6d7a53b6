"""The clients that were registered dynamically. One process registers under a lease, and all use the row."""

import asyncio
import json
import secrets
from contextlib import suppress
from dataclasses import dataclass

from mcp.client import oauth as sdk
from sqlalchemy import Connection, insert, select, update

from engines import clock
from orchestrator.accounts.keyring import Keyring, Unreadable
from orchestrator.keys import digest_of
from orchestrator.runners.mcp.errors import OAuthFailure
from orchestrator.runners.mcp.oauth import STEP_SECONDS, STEPS, Plan, register, step
from orchestrator.store.account_tables import oauth_clients
from orchestrator.store.database import Database

LEASE_SECONDS = STEP_SECONDS + 5
WAIT_SECONDS = 0.1
_MIN_SECRET_SECONDS = 3600


@dataclass(frozen=True)
class Registrations:
    database: Database
    keyring: Keyring

    async def client_for(self, plan: Plan) -> sdk.RegisteredClient:
        # A client may ask only for the scopes that it was registered with.
        named = plan.issuer, plan.context.settings.redirect_uri, sorted(plan.scopes)
        key = digest_of(json.dumps(named))
        old = await self.database.read(self._get, key)
        if old and await _still_works(plan, old):
            return old
        while (claim := await self.database.write(self._claim, key, old)) is False:
            await asyncio.sleep(WAIT_SECONDS)
        if claim is not True:
            return claim
        client = None
        try:
            return (client := await register(plan))
        finally:
            await self.database.write_with_retry(self._release, key, client)

    def _get(self, connection: Connection, key: str) -> sdk.RegisteredClient | None:
        sealed = connection.scalar(select(oauth_clients.c.sealed).where(oauth_clients.c.id == key))
        with suppress(Unreadable):  # Another is registered. Each token has a copy of its own client.
            if sealed and (text := self.keyring.open(sealed, oauth_clients.name, key)):
                return sdk.RegisteredClient.model_validate_json(text)
        return None

    def _claim(
        self, connection: Connection, key: str, old: sdk.RegisteredClient | None
    ) -> sdk.RegisteredClient | bool:
        """The client that another process has registered since `old`, or else whether the lease is ours."""
        ours, now = oauth_clients.c.id == key, clock.now()
        leased_until = connection.scalar(select(oauth_clients.c.leased_until).where(ours).with_for_update())
        if leased_until is None:
            row = {"id": key, "sealed": self.keyring.seal("", oauth_clients.name, key)}
            connection.execute(insert(oauth_clients).values(**row, leased_until=now + LEASE_SECONDS))
            return True
        if (client := self._get(connection, key)) and client != old:
            return client
        if leased_until > now:
            return False
        connection.execute(update(oauth_clients).where(ours).values(leased_until=now + LEASE_SECONDS))
        return True

    def _release(self, connection: Connection, key: str, client: sdk.RegisteredClient | None) -> None:
        row: dict[str, object] = {"leased_until": 0}
        if client:
            row["sealed"] = self.keyring.seal(client.model_dump_json(), oauth_clients.name, key)
        connection.execute(update(oauth_clients).where(oauth_clients.c.id == key).values(row))


async def _still_works(plan: Plan, client: sdk.RegisteredClient) -> bool:
    """Whether the issuer still knows the client, as its answer to a made-up code shows.

    Many forget their clients when they restart. They then show the user an error, of which we never hear.
    """
    if (expiry := client.client_secret_expires_at) and expiry < clock.now() + _MIN_SECRET_SECONDS:
        return False
    asked = {"grant_type": "authorization_code", "redirect_uri": (await plan.start(client)).redirect_uri}
    asked |= {"code": secrets.token_urlsafe(), "code_verifier": secrets.token_urlsafe(48)}
    try:
        async with step():
            await STEPS.request_tokens(plan.context, plan.discovery, client, (), **asked)
    except OAuthFailure as failure:
        return failure.reason != "client_rejected"
    return True
