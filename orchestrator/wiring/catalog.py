"""The catalog, what is offered from it, and the launchers for tools that run beside us."""

from pathlib import Path

from orchestrator.authorization.offers import CatalogOffers
from orchestrator.catalog.folder import FolderCatalog
from orchestrator.example import EXAMPLE_DIR
from orchestrator.launchers.command import CommandLauncher
from orchestrator.launchers.python import PythonLauncher
from orchestrator.settings.tools import ToolSettings
from orchestrator.wiring.parts import Parts


async def wire(parts: Parts) -> None:
    settings = parts.settings
    if settings.agent_catalog == "kubernetes":
        from orchestrator.cluster.catalog import open_cluster_catalog
        from orchestrator.settings.cluster import ClusterSettings

        parts.catalog = await parts.resources.enter_async_context(
            open_cluster_catalog(ClusterSettings.load())
        )
    else:
        parts.catalog = FolderCatalog(Path(settings.agent_catalog or EXAMPLE_DIR).expanduser())
    parts.jobs.append(parts.catalog.watch)
    parts.offers = CatalogOffers(parts.catalog, settings.agent_system_prompt)

    needs = ToolSettings.load(), settings.agent_data_dir, parts.secrets, parts.bus
    parts.launchers.add("python", PythonLauncher(*needs))
    parts.launchers.add("command", CommandLauncher(*needs))
