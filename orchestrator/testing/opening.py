"""Builds and runs the service for a `Sandbox`, on an empty store."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from pathlib import Path

from sqlalchemy import URL

from engines import background
from orchestrator.accounts.providers import providers_from
from orchestrator.app.process import Process
from orchestrator.app.services import Services, build_services
from orchestrator.catalog.entries import Tool
from orchestrator.conversations.sweep import Sweep
from orchestrator.runners.mcp import mcp_servers
from orchestrator.runners.mcp.source import McpCatalog
from orchestrator.settings.accounts import ProviderSettings
from orchestrator.settings.base import only_variables
from orchestrator.settings.core import CoreSettings
from orchestrator.store import sqlite
from orchestrator.store.database import database_url
from orchestrator.store.schema import migrate
from orchestrator.testing.environment import variables_for
from orchestrator.testing.recording import Recording
from orchestrator.testing.sandbox import STOP_SECONDS, TIMEOUT_SECONDS, Sandbox


@asynccontextmanager
async def open_sandbox(
    catalog: Path | str | None,
    *,
    real_model: bool = False,
    settings: Mapping[str, object] | None = None,
    timeout: float = TIMEOUT_SECONDS,
    recording: Recording | None = None,
) -> AsyncIterator[Sandbox]:
    """Build and run the service. Only with `real_model` does it read the environment and `.env`."""
    async with AsyncExitStack() as resources:
        folder = tempfile.TemporaryDirectory(prefix="orchestrator-", ignore_cleanup_errors=True)
        data_dir = Path(resources.enter_context(folder))
        recording = recording or Recording(real_model=real_model)
        with only_variables(variables_for(data_dir, catalog, settings or {}, inherit=real_model)):
            process = Process(CoreSettings.load(), "serve", resources)
            if not process.settings.agent_database_url:
                with open(database_url(process.settings).database or "", "xb") as new_store:
                    new_store.write(_empty_store())
            services = await build_services(process, recording)
        recording.stubs.files = services.conversations.files
        sandbox = Sandbox(services, recording, process.settings, timeout)
        process.start_loops(without={"catalog"})
        tasks, stop = background.Tasks(), asyncio.Event()
        resources.push_async_callback(tasks.cancel)
        resources.push_async_callback(tasks.wait, STOP_SECONDS)
        resources.callback(stop.set)
        resources.callback(services.steps.give_up)
        resources.push_async_callback(sandbox.stop)
        tasks.start("engine", services.engine.run(stop))
        sweep = Sweep(services.database, services.engine, services.build_engine, process.settings)
        tasks.start("sweep", sweep.run(stop))
        sandbox.servers_down = await _list_servers(services)
        _declare_providers(services)
        tools = (each for each in services.catalog.current.entries.values() if isinstance(each, Tool))
        recording.stubs.agents = {each.name: each.agent_ref for each in tools if each.agent_ref}
        yield sandbox


@cache
def _empty_store() -> bytes:
    """A migrated database. Migrating takes longer than a whole test, and cannot be done twice at once."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "empty.sqlite")
        engine = sqlite.build_engine(URL.create("sqlite", database=str(path)), TIMEOUT_SECONDS)
        with engine.begin() as connection:
            sqlite.begin(connection, TIMEOUT_SECONDS, writing=True)
            migrate(connection)
        engine.dispose()
        return path.read_bytes()


async def _list_servers(services: Services) -> dict[str, str]:
    """Wait for the MCP servers, as `serve` does not, so that the first turn is shown all the tools."""
    source = services.catalog
    assert isinstance(source, McpCatalog)
    servers = mcp_servers(source.current)
    errors = await asyncio.gather(*map(source.error_of, servers.values()))
    return {name: error for name, error in zip(servers, errors, strict=True) if error}


def _declare_providers(services: Services) -> None:
    """Let a token be linked at each provider that the catalog names, with no AGENT_LINK_PROVIDERS."""
    catalog, vault = services.catalog.current, services.vault
    every = (*catalog.entries.values(), *catalog.servers.values())
    named = {name for each in every for name in getattr(each, "identity_providers", ())}
    missing = dict.fromkeys(named - vault.providers.keys(), ProviderSettings())
    vault.providers = {**providers_from(missing), **vault.providers}
