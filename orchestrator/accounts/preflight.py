"""The gate's check of linked accounts. It finds them linked, missing or misconfigured."""

import asyncio
import math
from dataclasses import dataclass

from sqlalchemy import Connection, select

from engines import clock
from engines.loop.gate import CallOrigin, GateRequest, Link, LinksNeeded, Refusal, expiry_code
from engines.loop.launching import id_after_relink
from engines.loop.runs import Run
from engines.loop.values import Outcome
from orchestrator.accounts.gateway.client import GatewayError
from orchestrator.accounts.gateway.links import GatewayLinks
from orchestrator.accounts.keyring import NO_KEY, Unreadable
from orchestrator.accounts.linking import PAGE, Linking
from orchestrator.accounts.oauth import ProviderError
from orchestrator.accounts.providers import GITHUB, AccountProvider
from orchestrator.accounts.refreshing import Refresher
from orchestrator.accounts.run_secrets import given_to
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
    gateway: GatewayLinks | None = None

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
                return _renewed(link)
        elif credential:
            try:
                if await self.refresher.usable(caller, credential):
                    return link
            except (Unreadable, ProviderError) as error:
                return Outcome(f"The linked {provider.name} account cannot be used. {error}", error.code)
        if self.gateway and provider.at_gateway:
            try:
                found = await self._at_gateway(self.gateway, request, provider.name, refused)
            except (GatewayError, Unreadable) as error:
                return Outcome(f"The {provider.name} account cannot be checked. {error}", error.code)
            if not isinstance(found, str):
                return found
            # The gateway waits for an account under the name that the record gives.
            link = Link(provider.name, found) if provider.links_at_gateway else link
        if request.origin is CallOrigin.COMPENSATION:
            # It cannot wait, so no flow is started.
            return LinksNeeded((link,), "")
        if not need and (credential or refused):
            need = f"Your {provider.name} link has expired."
        return LinksNeeded((link,), await self._instructions(request, provider, need))

    async def _at_gateway(
        self, gateway: GatewayLinks, request: GateRequest, name: str, refused: bool
    ) -> Link | LinksNeeded | Outcome | str:
        """The verdict on the gateway's account or, if there is none, the key for a new one."""
        account = await gateway.find(request.caller, name)
        if account.token is None:
            return account.key
        if not refused:
            return Link(name, account.key)
        if not await self.database.read(self._has_failed, request, account.token):
            return _renewed(Link(name, account.key))
        if name == GITHUB:
            # The gateway cannot delete it, so a wait would close at once, again and again.
            text = f"The {name} account was refused. Link it again at {self.public_url}{PAGE}."
            return Outcome(text, "account_refused")
        await gateway.discard(request.caller, account, "reported_by_run")
        return (await gateway.find(request.caller, name)).key

    def _has_failed(self, connection: Connection, request: GateRequest, token: str) -> bool:
        """Whether this is the token that the call's run failed on, or one of too many in a row."""
        given = (
            given_to(connection, self.vault.keyring, run.id) for run in _failed_runs(connection, request)
        )
        return any(token in each for each in given) or _relinks(connection, request) > MAX_RELINKS

    async def _instructions(self, request: GateRequest, provider: AccountProvider, need: str) -> str:
        """Tell the user how to link an account. This is not put in the model's transcript."""
        caller, name = request.caller, provider.name
        need = need or f"This needs your {name} account."
        is_relayed = self.gateway_role in caller.roles
        if is_relayed and caller.sender is None and provider.links_at_gateway:
            # Older gateways sign no sender, and wait for a link under their own subject.
            need += " The request names no verified sender, so everyone who uses this gateway may share it."
        elif is_relayed and caller.sender is None:
            # Whoever followed a prompt would lend their account to everyone else behind this token.
            return (
                f"This needs a {name} account, and the request names no verified sender. Whoever holds the "
                f"gateway's token can link one for all such requests, with `PUT /connections/{name}`. To "
                "verify senders, set the gateway's key in AGENT_SENDER_ASSERTION_SECRET."
            )
        if not (flows := provider.offered_flows):
            return (
                f"{need} Paste a token at {self.public_url}{PAGE} or send it to "
                f"`PUT /connections/{name}`, but never into this conversation."
            )
        kind = next((kind for kind in flows if kind == request.link_flow), flows[0])
        # Not every gateway passes on a comment.
        again = "trigger this again" if is_relayed and provider.links_at_gateway else 'reply "link"'
        try:
            flow = await self.linking.start(caller, provider, kind)
        except (ProviderError, GatewayError) as error:
            return f"{need} Linking could not begin: {error} {again.capitalize()} to try again."
        if kind == "authcode":
            return f"{need} To link it, open {flow.url} ({again} if that has expired)."
        minutes = math.ceil((flow.expires_at - clock.now()) / 60)
        return (
            f"{need} To link it, open {flow.url} and enter the code **{flow.user_code}** "
            f"within {minutes} minutes ({again} for a new code after that)."
        )

    def _discard_if_used(
        self, connection: Connection, request: GateRequest, provider: AccountProvider, credential: Credential
    ) -> bool:
        """Discard the credential that a run failed on, unless it was replaced after that run began."""
        # An MCP server's run has tried a refreshed token already.
        replaced_at = credential.linked_at if provider.discovered else credential.updated_at
        if any(run.started_at < replaced_at for run in _failed_runs(connection, request)):
            return False
        return self.vault.discard(connection, request.caller, credential, "reported_by_run")


def _renewed(link: Link) -> LinksNeeded:
    """A wait that closes at once, so that the call runs with the newer credential."""
    return LinksNeeded((link,), f"The {link.provider} credential had expired, and has been renewed.")


def _failed_runs(connection: Connection, request: GateRequest) -> list[Run]:
    ours = tables.runs.c.conversation_id == request.conversation_id
    attended = runs.where(connection, ours, tables.runs.c.turn_id == request.turn_id)
    return [run for run in attended if id_after_relink(run.id) == request.run_id]


def _relinks(connection: Connection, request: GateRequest) -> int:
    """How many runs of this call have failed on their credential."""
    ours = tables.runs.c.conversation_id == request.conversation_id
    saga = select(tables.runs.c.saga_id).where(ours, tables.runs.c.turn_id == request.turn_id)
    ids = connection.scalars(select(tables.runs.c.id).where(ours, tables.runs.c.saga_id.in_(saga)))
    before, count, run_id = {id_after_relink(each): each for each in ids}, 0, request.run_id
    while run_id in before:
        count, run_id = count + 1, before[run_id]
    return count
