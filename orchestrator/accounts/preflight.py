"""The gate's question about accounts. Its verdicts: authorized, link required, or misconfigured."""

import asyncio
from dataclasses import dataclass

from sqlalchemy import Connection

from engines.loop.gate import CallOrigin, GateRequest, Link, LinksNeeded, Refusal, expiry_code
from engines.loop.launching import id_after_relink
from engines.loop.values import Outcome
from orchestrator.accounts.instructions import Instructions
from orchestrator.accounts.keyring import NO_KEY, Unreadable
from orchestrator.accounts.linking import Linking
from orchestrator.accounts.oauth import ProviderError
from orchestrator.accounts.providers import Provider
from orchestrator.accounts.refreshing import Refresher
from orchestrator.accounts.vault import Credential, Vault
from orchestrator.store import runs, tables
from orchestrator.store.database import Database


@dataclass(frozen=True, slots=True)
class _Missing:
    link: Link
    instructions: str


class AccountPreflight:
    def __init__(
        self,
        database: Database,
        vault: Vault,
        refresher: Refresher,
        linking: Linking,
        instructions: Instructions,
    ) -> None:
        self._database = database
        self._vault = vault
        self._refresher = refresher
        self._linking = linking
        self._instructions = instructions

    async def check(
        self, gate_request: GateRequest, providers: tuple[str, ...]
    ) -> tuple[Link, ...] | LinksNeeded | Refusal:
        if unknown := [name for name in providers if name not in self._vault.providers]:
            names = ", ".join(f'"{name}"' for name in unknown)
            text = f"It needs an account at {names}, which the operator has not put in AGENT_LINK_PROVIDERS."
            return Refusal(Outcome(text, "misconfigured"))
        if not self._vault.keyring.can_seal:
            return Refusal(Outcome(NO_KEY, "misconfigured"))
        notes = []
        code = gate_request.link_code
        if code and not await self._database.write(self._linking.confirm, gate_request.caller, code):
            notes.append("That code is wrong, has expired, or is for someone else.")
        found = await asyncio.gather(
            *(self._one(gate_request, self._vault.providers[name]) for name in providers)
        )
        faults = [each for each in found if isinstance(each, Outcome)]
        if missing := [each for each in found if isinstance(each, _Missing)]:
            notes += [each.instructions for each in missing] + [fault.text for fault in faults]
            return LinksNeeded(tuple(each.link for each in missing), "\n\n".join(notes))
        if faults:
            return Refusal(Outcome(" ".join(fault.text for fault in faults), faults[0].code))
        return tuple(each for each in found if isinstance(each, Link))

    async def _one(self, gate_request: GateRequest, provider: Provider) -> Link | _Missing | Outcome:
        caller = gate_request.caller
        link, credential = await self._database.read(self._vault.find, caller, provider.name)
        if credential and gate_request.expired == expiry_code(provider.name):
            if not await self._database.write(self._discard_if_used, gate_request, credential):
                # This wait closes at once, and the call runs with the newer credential.
                return _Missing(link, f"The {provider.name} credential had expired, and has been renewed.")
        elif credential:
            try:
                if await self._refresher.usable(caller, credential):
                    return link
            except (Unreadable, ProviderError) as error:
                return Outcome(f"The linked {provider.name} account cannot be used. {error}", error.code)
        if gate_request.origin is CallOrigin.COMPENSATION:
            # It cannot wait, so no flow is started.
            return _Missing(link, "")
        lapsed = credential is not None
        return _Missing(link, await self._instructions.for_linking(gate_request, provider, lapsed=lapsed))

    def _discard_if_used(
        self, connection: Connection, gate_request: GateRequest, credential: Credential
    ) -> bool:
        """A long run can fail on a credential that has been replaced since it began."""
        ours = tables.runs.c.conversation_id == gate_request.conversation_id
        attended = runs.where(connection, ours, tables.runs.c.turn_id == gate_request.turn_id)
        failed = (run for run in attended if id_after_relink(run.id) == gate_request.run_id)
        if any(run.started_at < credential.updated_at for run in failed):
            return False
        return self._vault.discard(connection, gate_request.caller, credential, "reported_by_run")
