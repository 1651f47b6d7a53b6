"""The command's options, and what it prints."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.terminal import printable
from orchestrator.errors import OrchestratorError

if TYPE_CHECKING:
    from orchestrator.cli.importing.plan import Plan


def import_file(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="A langgraph.json, an mcpServers JSON or an OpenAPI document."),
    ],
    into: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The catalog to add to. By default, AGENT_CATALOG or `catalog`."),
    ] = None,
    roles: Annotated[
        list[str] | None,
        typer.Option(
            "--role", metavar="ROLE", help="A role that may use it; may be repeated.", show_default="customer"
        ),
    ] = None,
    url: Annotated[
        str | None,
        typer.Option(
            "--url", metavar="URL", help="For an OpenAPI document, where the service is. By default, its own."
        ),
    ] = None,
) -> None:
    """Write manifests for your graphs, MCP servers or REST service. No file is overwritten."""
    from orchestrator.cli.importing.writing import write
    from orchestrator.identity.local import CUSTOMER

    served = _served_folder()
    folder = into or served or Path("catalog")
    plan = _plan(file, folder, url)
    written = write(plan, roles or list(CUSTOMER.roles))
    for path, draft in written.items():
        typer.echo(printable(f'Wrote {path}: {draft.kind} "{draft.name}".'))
    notices = [line for draft in written.values() for line in (*draft.notices, *plan.notices)]
    for label, lines in (("notice", notices), ("left out", plan.left_out)):
        for line in dict.fromkeys(lines):
            typer.echo(f"{typer.style(label, fg='yellow', bold=True)}: {printable(line)}")
    if not written:
        raise OrchestratorError(f"Nothing was imported from {file}.")
    if variables := {name: value for draft in written.values() for name, value in draft.variables.items()}:
        typer.echo("\nThe manifests name these variables. Set them in .env or in the environment:\n")
        typer.echo(printable("\n".join(f"  {name}: {value}" for name, value in variables.items())))
    steps = list(plan.installs)
    if not served or served.resolve() != folder.resolve():
        steps.append(f"export AGENT_CATALOG={shlex.quote(os.path.abspath(folder))}")
    steps += [plan.check, "orchestrator serve"]
    typer.echo(printable("\n  ".join(["\nNext:\n", *steps])))


def _served_folder() -> Path | None:
    from orchestrator.settings.core import CoreSettings

    catalog = CoreSettings.load().agent_catalog
    return Path(catalog).expanduser() if catalog and catalog != "kubernetes" else None


def _plan(file: Path, folder: Path, url: str | None) -> "Plan":
    from orchestrator.cli.importing import graphs, mcp_servers
    from orchestrator.cli.importing.plan import Plan
    from orchestrator.cli.importing.source import read

    plan, document = Plan(file, folder), read(file)
    if "openapi" in document or "swagger" in document:
        from orchestrator.cli.importing import openapi

        openapi.add(plan, url)
    elif url:
        raise OrchestratorError(f"--url is for an OpenAPI document, and {file} is not one. Leave it out.")
    elif "graphs" in document:
        graphs.add(plan, document)
    elif (servers := mcp_servers.find(document)) is not None:
        mcp_servers.add(plan, servers)
    else:
        raise OrchestratorError(
            f'{file} is not JSON with the key "graphs", "mcpServers" or "servers", and has no "openapi". '
            "Name a langgraph.json, an mcpServers JSON or an OpenAPI document."
        )
    return plan
