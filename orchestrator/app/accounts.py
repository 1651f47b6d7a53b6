"""Builds linked accounts: the credential store, the gate's pre-flight, and the service."""

import re
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from engines.ports import StoreUnavailable
from orchestrator.accounts.gateway.client import GatewayClient
from orchestrator.accounts.gateway.links import GatewayLinks
from orchestrator.accounts.gateway.resuming import GatewayResumer
from orchestrator.accounts.keyring import Keyring
from orchestrator.accounts.linking import Linking
from orchestrator.accounts.mcp.calls import CallersAccounts
from orchestrator.accounts.mcp.providers import Providers
from orchestrator.accounts.preflight import AccountPreflight
from orchestrator.accounts.providers import providers_from
from orchestrator.accounts.refreshing import Refresher
from orchestrator.accounts.resuming import Resumer
from orchestrator.accounts.rotation import Rotated, rotate
from orchestrator.accounts.run_secrets import RunSecrets
from orchestrator.accounts.service import Accounts
from orchestrator.accounts.upgrading import upgrade_credentials
from orchestrator.accounts.vault import Vault
from orchestrator.app.process import Process
from orchestrator.app.store import open_database
from orchestrator.conversations.service import Conversations
from orchestrator.errors import SetupError
from orchestrator.runners.mcp.source import McpCatalog
from orchestrator.settings.accounts import AccountSettings, is_loopback
from orchestrator.settings.bridge import BridgeSettings
from orchestrator.settings.core import CoreSettings
from orchestrator.store.database import Database, database_url

PURGE_SECONDS = 30

_NEEDS_KEY = (
    "set IDENTITY_LINK_ENCRYPTION_KEY: a key is generated only on loopback with SQLite. "
    "Make one: openssl rand -hex 32"
)


@dataclass(frozen=True)
class AccountServices:
    database: Database
    vault: Vault
    linking: Linking
    preflight: AccountPreflight
    secrets: RunSecrets

    async def upgrade(self) -> None:
        """Take up what 0.1.0 has stored. Call this before the first turn runs."""
        if self.vault.keyring.can_seal:
            await upgrade_credentials(self.database, self.vault)


def build_credentials(process: Process, database: Database, catalog: McpCatalog) -> AccountServices:
    core, settings = process.settings, AccountSettings.load()
    keyring = checked_keyring(core, settings)
    client = GatewayClient.of(settings)
    configured = providers_from(settings.agent_link_providers or {}, gateway=client is not None)
    providers = Providers(configured, catalog, database, keyring, core.public_url)
    vault = Vault(keyring, providers, core.agent_gateway_role)
    run_seconds = BridgeSettings.load().agent_run_timeout_seconds
    gateway = GatewayLinks(client, database, vault, core.agent_gateway_role, run_seconds) if client else None
    linking, refresher = Linking(database, vault, core.public_url, gateway), Refresher(database, vault)
    catalog.accounts = CallersAccounts(catalog, database, vault, refresher)
    process.resources.push_async_callback(refresher.finish)
    folder = (settings.agent_secrets_dir or core.agent_data_dir / "secrets").expanduser()
    secrets = RunSecrets(
        database, vault, refresher, lambda: catalog.current, folder, _broker_logins(core), gateway
    )
    if process.role == "serve" and keyring.can_seal:
        if any("device" in provider.offered_flows for provider in vault.providers.values()):
            process.repeat("device_flows", linking.poll_device_flows)
        process.repeat("expired_flows", partial(database.write, linking.flows.remove_expired), PURGE_SECONDS)
        process.repeat("run_secrets", partial(database.write, secrets.forget_finished), PURGE_SECONDS)
    preflight = AccountPreflight(
        database, vault, refresher, linking, core.public_url, core.agent_gateway_role, gateway
    )
    return AccountServices(database, vault, linking, preflight, secrets)


def build_accounts(process: Process, credentials: AccountServices, conversations: Conversations) -> Accounts:
    resumer = Resumer(credentials.database, conversations, credentials.vault.awaited_timer)
    gateway = credentials.preflight.gateway
    if process.role == "serve" and credentials.vault.keyring.can_seal:
        process.repeat("linked_waits", resumer.poll)
        process.repeat("old_credentials", credentials.upgrade, PURGE_SECONDS)
        if gateway:
            process.repeat("gateway_waits", GatewayResumer(gateway, conversations).poll)
    return Accounts(
        credentials.database,
        credentials.vault,
        credentials.linking,
        resumer,
        credentials.preflight.refresher,
        gateway,
    )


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
    if settings.identity_link_gateway_url and not keyring.can_seal:
        # What a run was given is kept until it ends, so that any process can mask it.
        raise SetupError(f"IDENTITY_LINK_GATEWAY_URL is set, so {_NEEDS_KEY}")
    return keyring


def keyring_for(core: CoreSettings, settings: AccountSettings) -> Keyring:
    # Processes that share PostgreSQL need not share a data folder, and each would generate its own key.
    local = database_url(core).drivername == "sqlite" and is_loopback(core.agent_http_host)
    return Keyring(settings, core.agent_data_dir, local=local)


def _broker_logins(core: CoreSettings) -> list[str]:
    ours = core.agent_nats_url.get_secret_value() if core.agent_nats_url else ""
    return re.findall(r"://([^,]+)@", f"{ours},{BridgeSettings.load().agent_callback_nats_url or ''}")
