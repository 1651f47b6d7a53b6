"""The catalog, what is offered from it, and the launchers for tools that run beside us."""

from functools import partial
from pathlib import Path

from orchestrator.app.services import Services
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
from orchestrator.selection.selector import CatalogSelector
from orchestrator.settings.mcp import McpSettings
from orchestrator.settings.model import ModelSettings
from orchestrator.settings.ranking import RankingSettings
from orchestrator.settings.tools import ToolSettings


async def wire(services: Services) -> None:
    limits, mcp = ToolSettings.load(), McpSettings.load()
    manifests = await _manifests(services)
    connector = Connector(mcp.agent_mcp_timeout_seconds, limits.agent_tool_max_output_bytes)
    services.catalog = catalog = McpCatalog(manifests, connector, mcp.agent_mcp_refresh_seconds)
    services.resources.push_async_callback(catalog.close)
    services.jobs += [manifests.watch, catalog.watch]
    services.gate = PatientGate(Gate(catalog, services.preflight), catalog)
    services.selector = _selector(services)

    needs = limits, services.settings.agent_data_dir, services.secrets
    services.launchers.add("python", PythonLauncher(*needs))
    services.launchers.add("command", CommandLauncher(*needs, services.bus))
    services.launchers.add("mcp", McpLauncher(*needs, catalog, connector))


async def _manifests(services: Services) -> CatalogSource:
    if services.settings.agent_catalog != "kubernetes":
        return FolderCatalog(Path(services.settings.agent_catalog or EXAMPLE_DIR).expanduser())
    from orchestrator.catalog.cluster import open_cluster_catalog
    from orchestrator.settings.cluster import ClusterSettings

    return await services.resources.enter_async_context(open_cluster_catalog(ClusterSettings.load()))


def _selector(services: Services) -> CatalogSelector:
    settings, embeddings = RankingSettings.load(), None
    if settings.agent_embedding_model:
        from orchestrator.selection.embeddings import Embeddings

        embeddings = Embeddings(settings, ModelSettings.load())
        services.resources.push_async_callback(embeddings.close)
        services.jobs.append(partial(embeddings.watch, services.catalog))
    core = services.settings
    return CatalogSelector(
        services.catalog, core.agent_system_prompt, settings, embeddings, core.agent_time_zone
    )
