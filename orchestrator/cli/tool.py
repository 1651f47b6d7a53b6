"""`orchestrator tool run`: one call through the gate and the launcher, with no server and no model."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.terminal import printable
from orchestrator.errors import OrchestratorError
from orchestrator.files import File, unused_name


def run(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The tool's name in the catalog.")],
    arguments: Annotated[
        str,
        typer.Argument(metavar="ARGS", help="A JSON object, or plain text for a tool without parameters."),
    ] = "{}",
    subject: Annotated[str, typer.Option(help="Who is calling.")] = "customer",
    roles: Annotated[
        list[str] | None,
        typer.Option("--role", help="A role of the caller; may be repeated.", show_default="customer"),
    ] = None,
    approve: Annotated[bool, typer.Option("--approve", help="Run it even if it needs an approval.")] = False,
    session: Annotated[str, typer.Option(help="The session id that the tool is to see.")] = "",
    metadata: Annotated[str, typer.Option(help="The request's metadata, as a JSON object.")] = "{}",
    attached: Annotated[
        list[Path] | None,
        typer.Option("--file", exists=True, dir_okay=False, help="A file that it can read; may be repeated."),
    ] = None,
    output: Annotated[
        Path,
        typer.Option(
            exists=True, file_okay=False, writable=True, help="The folder for the files that it returns."
        ),
    ] = Path(),
) -> None:
    """Run one tool as a caller would. Its side effects are real."""
    import asyncio

    from engines.loop.values import Caller
    from orchestrator.app.run_tool import LocalFiles, run_tool
    from orchestrator.catalog.templates import parse_object

    caller = Caller(subject, tuple(roles or ["customer"]))
    if (values := parse_object(metadata)) is None:
        raise OrchestratorError("""--metadata is not a JSON object. Quote it like '{"plan": "pro"}'.""")
    files = LocalFiles()
    refs = [files.add(_read(path, files.limits.agent_max_file_bytes)) for path in attached or ()]
    outcome = asyncio.run(
        run_tool(
            name,
            _as_json(arguments),
            caller,
            approve=approve,
            session_id=session,
            metadata=values,
            on_progress=lambda text: typer.echo(printable(text), err=True),
            files=files,
            attached=refs,
        )
    )
    if outcome.code == "approval_needed":
        raise OrchestratorError(f"This call to {name} needs an approval. Add --approve to give it.")
    if not outcome.ok:
        raise OrchestratorError(printable(f"{name} failed ({outcome.code}): {outcome.text}"))
    typer.echo(printable(outcome.text) if sys.stdout.isatty() else outcome.text, color=True)
    for each in outcome.files:
        path = output / unused_name(each.name, os.listdir(output))
        try:
            with path.open("xb") as saved:
                saved.write(files.by_id[each.id].content)
        except OSError as error:
            raise OrchestratorError(
                f"The tool ran, but {path} cannot be written: {error.strerror}."
            ) from None
        typer.echo(f"Saved {path}", err=True)


def _read(path: Path, max_bytes: int) -> File:
    with path.open("rb") as file:
        return File(path.name, file.read(max_bytes + 1))


def _as_json(arguments: str) -> str:
    if not arguments.lstrip().startswith("{"):
        return json.dumps({"input": arguments})
    try:
        json.loads(arguments)
    except (ValueError, RecursionError) as error:
        example = """'{"order_id": "A-1001"}'"""
        raise OrchestratorError(f"ARGS is not valid JSON: {error}. Quote it like {example}.") from None
    return arguments
