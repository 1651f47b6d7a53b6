"""The command's arguments, and its exit status."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.terminal import printable
from orchestrator.errors import OrchestratorError


def replay(
    source: Annotated[
        str,
        typer.Argument(
            metavar="CONVERSATION",
            help="A session id or conversation id in the configured database, or a file of messages.",
        ),
    ],
    model: Annotated[str | None, typer.Option(help="The model to ask, in place of AGENT_MODEL.")] = None,
    catalog: Annotated[
        Path | None,
        typer.Option(help="The catalog, in place of AGENT_CATALOG.", exists=True, file_okay=False),
    ] = None,
    subject: Annotated[str | None, typer.Option(help="Whose session it is, if several have that id.")] = None,
    roles: Annotated[
        list[str] | None,
        typer.Option(
            "--role", help="A role of the caller; may be repeated.", show_default="as recorded, or customer"
        ),
    ] = None,
    agent: Annotated[
        str | None, typer.Option(help="The agent that answers.", show_default="as recorded")
    ] = None,
    turns: Annotated[
        list[int] | None, typer.Option("--turn", help="Replay only this turn; may be repeated.", min=1)
    ] = None,
    ignored: Annotated[
        list[str] | None,
        typer.Option(
            "--ignore", metavar="[TOOL.]ARGUMENT", help="An argument not to compare; may be repeated."
        ),
    ] = None,
    min_similarity: Annotated[
        float,
        typer.Option(
            help="The share of its words that a reply must keep. 0 compares only calls.", min=0, max=1
        ),
    ] = 0.4,
) -> None:
    """Run a recorded conversation against today's prompt, catalog and model. No tool is run.

    Exits with 0 if it goes as recorded, 1 if it differs, and 2 if it could not be replayed.
    """
    import asyncio
    import traceback

    from orchestrator.cli.replay import running

    options = running.Options(
        subject,
        tuple(roles or ()),
        agent,
        catalog,
        model,
        tuple(turns or ()),
        tuple(ignored or ()),
        min_similarity,
    )
    try:
        is_same = asyncio.run(running.replay(source, options))
    except Exception as error:  # Python's own status, 1, would say that a turn differs.
        cause = str(error) if isinstance(error, OrchestratorError) else traceback.format_exc()
        typer.echo(printable(cause), err=True)
        raise typer.Exit(2) from None
    raise typer.Exit(0 if is_same else 1)
