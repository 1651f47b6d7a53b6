"""Whose accounts a caller's tools use."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from functools import partial

from engines.ports import StoreUnavailable
from orchestrator.accounts.delivery import RunSecrets
from orchestrator.accounts.instructions import Instructions
from orchestrator.accounts.keyring import Keyring
from orchestrator.accounts.linking import Linking
from orchestrator.accounts.preflight import AccountPreflight
from orchestrator.accounts.providers import providers_from
from orchestrator.accounts.refreshing import Refresher
from orchestrator.accounts.resuming import Resumer
from orchestrator.accounts.rotation import Rotated, rotate
from orchestrator.accounts.service import Accounts
from orchestrator.accounts.vault import Vault
from orchestrator.app.services import Services
from orchestrator.app.store import open_database
from orchestrator.errors import SetupError
from orchestrator.runners.command.leftovers import Leftovers
from orchestrator.settings.accounts import AccountSettings, is_loopback
from orchestrator.settings.bridge import BridgeSettings
from orchestrator.settings.core import CoreSettings
from orchestrator.settings.tools import ToolSettings
from orchestrator.store.database import database_url
from orchestrator.web.api import connections

POLL_SECONDS = 1
TIDY_SECONDS = 30

_NEEDS_KEY = (
    "set IDENTITY_LINK_ENCRYPTION_KEY: a key is generated only on loopback with SQLite. "
    "Make one: openssl rand -hex 32"
)


async def wire(services: Services) -> None:
    core, settings, database = services.settings, AccountSettings.load(), services.database
    keyring = checked_keyring(core, settings)
    vault = Vault(keyring, providers_from(settings.agent_link_providers or {}))
    linking, refresher = Linking(database, vault, core.public_url), Refresher(database, vault)
    resumer = Resumer(services.conversations, vault)
    instructions = Instructions(linking, core.public_url, core.agent_gateway_role)
    folder = (settings.agent_secrets_dir or core.agent_data_dir / "secrets").expanduser()

    services.preflight = AccountPreflight(database, vault, refresher, linking, instructions)
    services.secrets = delivery = RunSecrets(
        database, vault, lambda: services.catalog.current, folder, _broker_logins(core)
    )
    services.accounts = accounts = Accounts(database, vault, linking, resumer)
    services.journals.members.extend([vault, resumer])
    services.resources.push_async_callback(refresher.finish)
    services.routes.append(lambda app, context: app.include_router(connections.router(context, accounts)))

    leftovers = Leftovers(database, ToolSettings.load(), core.agent_data_dir)
    services.jobs.append(partial(_every, TIDY_SECONDS, leftovers.remove))
    if services.role == "serve" and keyring.can_seal:
        services.jobs.append(partial(_every, POLL_SECONDS, resumer.resume_ready))
        if any("device" in provider.flows for provider in vault.providers.values()):
            services.jobs.append(partial(_every, POLL_SECONDS, linking.poll_due))
        for tidy in (linking.flows.remove_expired, delivery.forget_finished):
            services.jobs.append(partial(_every, TIDY_SECONDS, partial(database.write, tidy)))


async def rotate_key() -> Rotated:
    core, settings = CoreSettings.load(), AccountSettings.load()
    with closing(await open_database(core)) as database:
        keyring = keyring_for(core, settings)
        if not keyring.can_seal:
            raise SetupError(f"There is no key to encrypt with, so {_NEEDS_KEY}")
        try:
            return await rotate(database, keyring)
        except StoreUnavailable as error:
            raise SetupError(f"The database failed: {error}. Nothing is lost; run this again.") from None


def checked_keyring(core: CoreSettings, settings: AccountSettings) -> Keyring:
    keyring = keyring_for(core, settings)
    if settings.agent_link_providers and not keyring.can_seal:
        raise SetupError(f"AGENT_LINK_PROVIDERS is set, so {_NEEDS_KEY}")
    return keyring


def keyring_for(core: CoreSettings, settings: AccountSettings) -> Keyring:
    # Processes that share PostgreSQL need not share a data folder, and each would generate its own key.
    local = database_url(core).drivername == "sqlite" and is_loopback(core.agent_http_host)
    return Keyring(settings, core.agent_data_dir, local=local)


def _broker_logins(core: CoreSettings) -> list[str]:
    ours = core.agent_nats_url.get_secret_value() if core.agent_nats_url else ""
    return re.findall(r"://([^,]+)@", f"{ours},{BridgeSettings.load().agent_callback_nats_url or ''}")


async def _every(seconds: float, work: Callable[[], Awaitable[None]]) -> None:
    while True:
        with suppress(StoreUnavailable):
            await work()
        await asyncio.sleep(seconds)
