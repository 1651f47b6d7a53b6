"""The gate's check of linked accounts. It finds them linked, missing or misconfigured."""

import asyncio
import math
from dataclasses import dataclass

from sqlalchemy import Connection, select

from engines import clock
from engines.loop.gate import CallOrigin, GateRequest, Link, LinksNeeded, Refusal, expiry_code
from engines.loop.launching import id_after_relink
from engines.loop.values import Outcome
from orchestrator.accounts.keyring import NO_KEY, Unreadable
from orchestrator.accounts.linking import PAGE, Linking
from orchestrator.accounts.oauth import ProviderError
from orchestrator.accounts.providers import AccountProvider
from orchestrator.accounts.refreshing import Refresher
from orchestrator.accounts.vault import Credential, Vault
from orchestrator.catalog.servers import server_in
from orchestrator.runners.mcp import PROVIDER_PREFIX
from orchestrator.store import runs, tables
from orchestrator.store.database import Database

MAX_RELINKS = 2
"""How often one call may ask anew for an MCP server's account. Some servers refuse every token."""


@dataclass(frozen=True)
class AccountPreflight:
    database: Database
    vault: Vault
    refresher: Refresher
    linking: Linking
    public_url: str
    gateway_role: str

    async def check(
        self, request: GateRequest, providers: tuple[str, ...]
    ) -> tuple[Link, ...] | LinksNeeded | Refusal:
        own = PROVIDER_PREFIX + server_in(request.call.name)
        if foreign := [name for name in providers if name.startswith(PROVIDER_PREFIX) and name != own]:
            return Refusal(Outcome(f'An account at "{foreign[0]}" serves only that server.', "misconfigured"))
        known = {name: provider for name in providers if (provider := self.vault.providers.get(name))}
        if unknown := [name for name in providers if name not in known]:
            names = ", ".join(f'"{name}"' for name in unknown)
            text = f"It needs an account at {names}, which the operator has not put in AGENT_LINK_PROVIDERS."
            return Refusal(Outcome(text, "misconfigured"))
        if not self.vault.keyring.can_seal:
            return Refusal(Outcome(NO_KEY, "misconfigured"))
        notes = []
        code = request.link_code
        if code and not await self.database.write(self.linking.confirm, request.caller, code):
            notes.append("That code is wrong, has expired, or is for someone else.")
        found = await asyncio.gather(*(self._one(request, provider) for provider in known.values()))
        faults = [each for each in found if isinstance(each, Outcome)]
        if missing := [each for each in found if isinstance(each, LinksNeeded)]:
            notes += [each.instructions for each in missing] + [fault.text for fault in faults]
            return LinksNeeded(tuple(each.missing[0] for each in missing), "\n\n".join(notes))
        if faults:
            return Refusal(Outcome(" ".join(fault.text for fault in faults), faults[0].code))
        return tuple(each for each in found if isinstance(each, Link))

    async def _one(self, request: GateRequest, provider: AccountProvider) -> Link | LinksNeeded | Outcome:
        caller = request.caller
        link, credential = await self.database.read(self.vault.find, caller, provider.name)
        refused, need = request.expired == expiry_code(provider.name), ""
        if refused and provider.discovered and await self.database.read(_relinks, request) > MAX_RELINKS:
            text = f"The server still refuses the {provider.name} account, after {MAX_RELINKS} new links."
            return Outcome(text, "account_refused")
        if credential and refused and credential.wanted_scopes:
            need = f"This needs more permissions than your {provider.name} account has granted."
        elif credential and refused:
            if not await self.database.write(self._discard_if_used, request, provider, credential):
                # This wait closes at once, and the call runs with the newer credential.
                renewed = f"The {provider.name} credential had expired, and has been renewed."
                return LinksNeeded((link,), renewed)
        elif credential:
            try:
                if await self.refresher.usable(caller, credential):
                    return link
            except (Unreadable, ProviderError) as error:
                return Outcome(f"The linked {provider.name} account cannot be used. {error}", error.code)
        if request.origin is CallOrigin.COMPENSATION:
            # It cannot wait, so no flow is started.
            return LinksNeeded((link,), "")
        if not need and (credential or refused):
            need = f"Your {provider.name} link has expired."
        return LinksNeeded((link,), await self._instructions(request, provider, need))

    async def _instructions(self, request: GateRequest, provider: AccountProvider, need: str) -> str:
        """Tell the user how to link an account. This is not put in the model's transcript."""
        caller, name = request.caller, provider.name
        need = need or f"This needs your {name} account."
        if self.gateway_role in caller.roles and caller.sender is None:
            # Whoever followed a prompt would lend their account to everyone else behind this token.
            return (
                f"This needs a {name} account, and the request names no verified sender. Whoever holds the "
                f"gateway's token can link one for all such requests, with `PUT /connections/{name}`."
            )
        if not provider.flows:
            return (
                f"{need} Paste a token at {self.public_url}{PAGE} or send it to "
                f"`PUT /connections/{name}`, but never into this conversation."
            )
        kind = next((kind for kind in provider.flows if kind == request.link_flow), provider.flows[0])
        try:
            flow = await self.linking.start(caller, provider, kind)
        except ProviderError as error:
            return f'{need} Linking could not begin: {error} Reply "link" to try again.'
        if kind == "authcode":
            return f'{need} To link it, open {flow.url} (reply "link" if that has expired).'
        minutes = math.ceil((flow.expires_at - clock.now()) / 60)
        return (
            f"{need} To link it, open {flow.url} and enter the code **{flow.user_code}** "
            f'within {minutes} minutes (reply "link" for a new code after that).'
        )

    def _discard_if_used(
        self, connection: Connection, request: GateRequest, provider: AccountProvider, credential: Credential
    ) -> bool:
        """Discard the credential that a run failed on, unless it was replaced after that run began."""
        ours = tables.runs.c.conversation_id == request.conversation_id
        attended = runs.where(connection, ours, tables.runs.c.turn_id == request.turn_id)
        failed = (run for run in attended if id_after_relink(run.id) == request.run_id)
        # An MCP server's run has tried a refreshed token already.
        replaced_at = credential.linked_at if provider.discovered else credential.updated_at
        if any(run.started_at < replaced_at for run in failed):
            return False
        return self.vault.discard(connection, request.caller, credential, "reported_by_run")


def _relinks(connection: Connection, request: GateRequest) -> int:
    """How many runs of this call have failed on their credential."""
    ours = tables.runs.c.conversation_id == request.conversation_id
    saga = select(tables.runs.c.saga_id).where(ours, tables.runs.c.turn_id == request.turn_id)
    ids = connection.scalars(select(tables.runs.c.id).where(ours, tables.runs.c.saga_id.in_(saga)))
    before, count, run_id = {id_after_relink(each): each for each in ids}, 0, request.run_id
    while run_id in before:
        count, run_id = count + 1, before[run_id]
    return count
