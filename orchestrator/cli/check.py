"""`orchestrator check`: every problem of a catalog, without starting anything."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.terminal import printable
from orchestrator.errors import OrchestratorError
from orchestrator.wording import counted

if TYPE_CHECKING:
    from orchestrator.catalog.servers import Listing
    from orchestrator.catalog.snapshot import Catalog


def check(
    folder: Annotated[
        Path | None,
        typer.Argument(
            metavar="DIR", help="A folder of manifests. By default, the one that would be served."
        ),
    ] = None,
    connect: Annotated[
        bool, typer.Option("--connect", help="Also start or reach each MCP server, and list its tools.")
    ] = False,
) -> None:
    """Check a folder of manifests, and name each mistake with its remedy."""
    from orchestrator.catalog.folder import load_folder
    from orchestrator.cli.importing.unimported import unimported
    from orchestrator.runners.table import RUNNERS

    folder = folder or _served_folder()
    loaded = load_folder(folder, RUNNERS, thorough=True)
    for label, colour, problems in (
        ("notice", "yellow", [*loaded.notices, *unimported(folder, loaded.catalog.servers)]),
        ("mistake", "red", loaded.mistakes),
    ):
        for problem in problems:
            typer.echo(f"{typer.style(label, fg=colour, bold=True)}: {printable(str(problem))}")
    if loaded.mistakes:
        raise OrchestratorError(f"{folder} has {counted(len(loaded.mistakes), 'mistake')}.")
    if connect and (mistakes := _show_servers(loaded.catalog)):
        raise OrchestratorError(f"{folder} has {counted(mistakes, 'mistake')}.")
    typer.echo(f"{folder} has no mistakes: {loaded.catalog.summary()}.")


def _show_servers(catalog: "Catalog") -> int:
    """Print what each server lists, and return the number of mistakes."""
    import asyncio
    import logging

    from orchestrator.cli.doctor.findings import Finding, Level
    from orchestrator.cli.doctor.mcp_oauth import linking_at
    from orchestrator.runners.mcp.connector import Connector
    from orchestrator.runners.mcp.listing import discover
    from orchestrator.settings.mcp import McpSettings
    from orchestrator.settings.tools import ToolSettings

    # What a server prints as it fails to start is the cause.
    logging.basicConfig(format="%(message)s")
    logging.getLogger("orchestrator.runners.mcp").setLevel(logging.INFO)
    limits = McpSettings.load().agent_mcp_timeout_seconds, ToolSettings.load().agent_tool_max_output_bytes
    connector = Connector(*limits)

    async def ask() -> "tuple[dict[str, Listing], list[Finding]]":
        listings = await discover(catalog, connector)
        return listings, await linking_at(connector, catalog, listings)

    listings, links = asyncio.run(ask())
    label = typer.style("mistake", fg="red", bold=True)
    for name, listing in listings.items():
        for tool in sorted(listing.tools, key=lambda tool: tool.name):
            if tool.template is None:
                asks = " (needs approval)" if tool.approval in ("always", "auto") else ""
                typer.echo(printable(f"{tool.name}{asks}: {tool.description.splitlines()[0][:100]}"))
        for problem in listing.problems:
            typer.echo(f'{label}: McpServer "{name}": {printable(problem)}')
    faults = [finding for finding in links if finding.level is Level.FAULT]
    for finding in links:
        text = printable(f"{finding.text} {finding.remedy}".rstrip())
        typer.echo(f"{label}: {text}" if finding in faults else text)
    return len(faults) + sum(len(listing.problems) for listing in listings.values())


def _served_folder() -> Path:
    from orchestrator.example import EXAMPLE_DIR
    from orchestrator.settings.core import CoreSettings

    catalog = CoreSettings.load().agent_catalog
    if catalog == "kubernetes":
        raise OrchestratorError("AGENT_CATALOG names a cluster. Name a folder: orchestrator check DIR")
    return Path(catalog).expanduser() if catalog else EXAMPLE_DIR
