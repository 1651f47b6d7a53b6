"""The catalog, what is offered from it, and the launchers for tools that run beside us."""

from functools import partial
from pathlib import Path

from orchestrator.app.services import Parts
from orchestrator.catalog.folder import FolderCatalog
from orchestrator.catalog.snapshot import CatalogSource
from orchestrator.example import EXAMPLE_DIR
from orchestrator.gate.gate import Gate
from orchestrator.runners.command.launcher import CommandLauncher
from orchestrator.runners.mcp.connector import Connector
from orchestrator.runners.mcp.gate import PatientGate
from orchestrator.runners.mcp.launcher import McpLauncher
from orchestrator.runners.mcp.source import McpCatalog
from orchestrator.runners.python.launcher import PythonLauncher
from orchestrator.selection.selector import CatalogOffers
from orchestrator.settings.mcp import McpSettings
from orchestrator.settings.model import ModelSettings
from orchestrator.settings.ranking import RankingSettings
from orchestrator.settings.tools import ToolSettings


async def wire(parts: Parts) -> None:
    limits, mcp = ToolSettings.load(), McpSettings.load()
    manifests = await _manifests(parts)
    connector = Connector(mcp.agent_mcp_timeout_seconds, limits.agent_tool_max_output_bytes)
    parts.catalog = catalog = McpCatalog(manifests, connector, mcp.agent_mcp_refresh_seconds)
    parts.resources.push_async_callback(catalog.close)
    parts.jobs += [manifests.watch, catalog.watch]
    parts.gate = PatientGate(Gate(catalog, parts.preflight), catalog)
    parts.offers = _offers(parts)

    needs = limits, parts.settings.agent_data_dir, parts.secrets
    parts.launchers.add("python", PythonLauncher(*needs))
    parts.launchers.add("command", CommandLauncher(*needs, parts.bus))
    parts.launchers.add("mcp", McpLauncher(*needs, catalog, connector))


async def _manifests(parts: Parts) -> CatalogSource:
    if parts.settings.agent_catalog != "kubernetes":
        return FolderCatalog(Path(parts.settings.agent_catalog or EXAMPLE_DIR).expanduser())
    from orchestrator.catalog.cluster import open_cluster_catalog
    from orchestrator.settings.cluster import ClusterSettings

    return await parts.resources.enter_async_context(open_cluster_catalog(ClusterSettings.load()))


def _offers(parts: Parts) -> CatalogOffers:
    settings, embeddings = RankingSettings.load(), None
    if settings.agent_embedding_model:
        from orchestrator.selection.embeddings import Embeddings

        embeddings = Embeddings(settings, ModelSettings.load())
        parts.resources.push_async_callback(embeddings.close)
        parts.jobs.append(partial(embeddings.watch, parts.catalog))
    core = parts.settings
    return CatalogOffers(parts.catalog, core.agent_system_prompt, settings, embeddings, core.agent_time_zone)
