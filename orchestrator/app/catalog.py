"""Opens the catalog, and builds the gate, the launchers and the tool selection on it."""

from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from engines.ports import Bus, Launcher, SuspendingLauncher
from orchestrator.accounts.mcp.gate import ListingGate
from orchestrator.app.process import Process
from orchestrator.catalog.folder import FolderCatalog
from orchestrator.catalog.snapshot import CatalogSource, ManifestSource
from orchestrator.conversations.run_reports import RunReports
from orchestrator.example import EXAMPLE_DIR
from orchestrator.gate.gate import Gate, Preflight
from orchestrator.runners.contract import RunFiles, RunnerContext, Secrets
from orchestrator.runners.dispatch import Launchers
from orchestrator.runners.mcp.connector import Connector
from orchestrator.runners.mcp.source import McpCatalog, McpGate
from orchestrator.runners.table import RUNNERS
from orchestrator.selection.selector import CatalogSelector
from orchestrator.settings.core import CoreSettings
from orchestrator.settings.mcp import McpSettings
from orchestrator.settings.model import ModelSettings
from orchestrator.settings.ranking import RankingSettings
from orchestrator.settings.tools import ToolSettings
from orchestrator.store.database import Database
from orchestrator.telemetry.gauges import report_mistakes


async def open_catalog(process: Process) -> McpCatalog:
    limits, mcp = ToolSettings.load(), McpSettings.load()
    manifests = await open_manifests(process.settings, process.resources)
    report_mistakes(process.registry, lambda: manifests.mistakes)
    connector = Connector(mcp.agent_mcp_timeout_seconds, limits.agent_tool_max_output_bytes)
    catalog = McpCatalog(manifests, connector, mcp.agent_mcp_refresh_seconds)
    process.resources.push_async_callback(catalog.close)
    process.repeat("catalog", manifests.watch, 1)
    process.repeat("mcp_servers", catalog.sync)
    return catalog


def build_gate(catalog: McpCatalog, preflight: Preflight) -> McpGate:
    return McpGate(ListingGate(Gate(catalog, preflight), catalog), catalog)


def build_launcher(
    process: Process,
    database: Database,
    catalog: CatalogSource,
    secrets: Secrets,
    bus: Bus,
    remote: Launcher | None,
    files: RunFiles,
    reports: RunReports | None = None,
) -> SuspendingLauncher:
    limits, data_dir = ToolSettings.load(), process.settings.agent_data_dir
    context = RunnerContext(
        limits, data_dir, database, secrets, bus, catalog, process.repeat, remote, reports, files
    )
    return Launchers({each.launcher: built for each in RUNNERS if (built := each.build_launcher(context))})


def build_selector(process: Process, catalog: CatalogSource) -> CatalogSelector:
    core, settings, embeddings = process.settings, RankingSettings.load(), None
    if settings.agent_embedding_model:
        from orchestrator.selection.embeddings import Embeddings

        embeddings = Embeddings(settings, ModelSettings.load())
        process.resources.push_async_callback(embeddings.close)
        process.add_loop("embeddings", partial(embeddings.watch, catalog))
    return CatalogSelector(catalog, core.agent_system_prompt, settings, embeddings, core.agent_time_zone)


async def open_manifests(core: CoreSettings, resources: AsyncExitStack) -> ManifestSource:
    if core.agent_catalog != "kubernetes":
        return FolderCatalog(Path(core.agent_catalog or EXAMPLE_DIR).expanduser(), RUNNERS)
    from orchestrator.catalog.cluster import open_cluster_catalog
    from orchestrator.settings.cluster import ClusterSettings

    return await resources.enter_async_context(open_cluster_catalog(ClusterSettings.load(), RUNNERS))
