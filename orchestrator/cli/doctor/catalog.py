"""Checks for the catalog's mistakes, and for entries that these settings cannot launch."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.catalog.folder import load_folder
from orchestrator.catalog.problems import Problem, Severity
from orchestrator.catalog.snapshot import Catalog
from orchestrator.cli.doctor.callers import shut_out
from orchestrator.cli.doctor.findings import Finding, Findings, fault, note, ok, warning
from orchestrator.cli.doctor.mcp_oauth import check_mcp_oauth
from orchestrator.cli.doctor.migration.catalog import differences
from orchestrator.cli.doctor.migration.settings import has_old_settings
from orchestrator.cli.doctor.remote_agents import check_remote_agents
from orchestrator.cli.doctor.workflows import check_workflows
from orchestrator.example import EXAMPLE_DIR
from orchestrator.runners.contract import Runner
from orchestrator.runners.table import RUNNERS
from orchestrator.runners.tool_set import ToolSet
from orchestrator.settings.base import variables
from orchestrator.settings.core import CoreSettings
from orchestrator.wording import counted

MOST_NAMED = 5


async def check_folder(core: CoreSettings) -> Findings:
    loaded = load_folder(Path(core.agent_catalog or EXAMPLE_DIR).expanduser(), RUNNERS)
    for finding in findings_for(core, core.agent_catalog or "The example", loaded.catalog, loaded.problems):
        yield finding
    async for finding in check_remote_agents(loaded.catalog):
        yield finding
    async for finding in check_workflows(core, loaded.catalog):
        yield finding
    async for finding in check_mcp_oauth(loaded.catalog):
        yield finding


def findings_for(
    core: CoreSettings, source: str, catalog: Catalog, problems: Sequence[Problem]
) -> Iterator[Finding]:
    if not any(problem.severity is not Severity.NOTICE for problem in problems):
        yield ok(f"{source} has {catalog.summary()}.")
    for problem in problems:
        yield (fault if problem.severity is not Severity.NOTICE else warning)(str(problem))
    blocked: dict[tuple[str, str], list[str]] = {}
    for entry in (*catalog.entries.values(), *catalog.servers.values()):
        if isinstance(entry, Runner):
            for missing in entry.missing_settings(core):
                blocked.setdefault(missing, []).append(entry.name)
    for (noun, setting), names in sorted(blocked.items()):
        yield warning(f"{noun} cannot be launched: {_some(names)}.", f"Set {setting}.")
    unasked = (server.noun for server in catalog.servers.values() if not isinstance(server, ToolSet))
    for noun, count in Counter(unasked).items():
        servers = counted(count, noun)
        yield note(f"For the tools of its {servers}, run `orchestrator check --connect` on a folder.")
    yield from shut_out(core, catalog)
    if has_old_settings(given := variables()):
        yield from (replace(finding, topic="migration") for finding in differences(catalog, given))


def _some(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more
