"""The catalog's mistakes, and entries that these settings cannot launch."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from orchestrator.catalog.entries import Agent, Runnable
from orchestrator.catalog.folder import load_folder
from orchestrator.catalog.problems import Problem, Severity
from orchestrator.catalog.snapshot import Catalog
from orchestrator.cli.doctor.findings import Finding, Findings, fault, note, ok, warning
from orchestrator.example import EXAMPLE_DIR
from orchestrator.settings.core import CoreSettings
from orchestrator.wording import counted

MOST_NAMED = 5


async def check_folder(core: CoreSettings) -> Findings:
    loaded = load_folder(Path(core.agent_catalog or EXAMPLE_DIR).expanduser())
    for finding in catalog_findings(
        core, core.agent_catalog or "The example", loaded.catalog, loaded.problems
    ):
        yield finding


def catalog_findings(
    core: CoreSettings, source: str, catalog: Catalog, problems: Sequence[Problem]
) -> Iterator[Finding]:
    if not any(problem.severity is Severity.MISTAKE for problem in problems):
        yield ok(f"{source} has {catalog.summary()}.")
    for problem in problems:
        yield (fault if problem.severity is Severity.MISTAKE else warning)(str(problem))
    runnable = [entry for entry in catalog.entries.values() if isinstance(entry, Runnable)]
    images = [entry.name for entry in runnable if entry.image]
    if images and core.agent_launcher != "kubernetes":
        yield warning(f"Images cannot be launched: {_some(images)}.", "Set AGENT_LAUNCHER=kubernetes.")
    agents = [entry.name for entry in runnable if isinstance(entry, Agent) and entry.bridged]
    if agents and not core.agent_nats_url:
        yield warning(f"Pod agents cannot be launched: {_some(agents)}.", "Set AGENT_NATS_URL.")
    if catalog.servers:
        servers = counted(len(catalog.servers), "MCP server")
        yield note(f"Its {servers} went unasked. For a folder, `orchestrator check --connect` asks them.")


def _some(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more
