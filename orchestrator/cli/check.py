"""`orchestrator check`: every problem of a catalog, without starting anything."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.terminal import printable
from orchestrator.errors import OrchestratorError


def check(
    folder: Annotated[
        Path | None,
        typer.Argument(
            metavar="DIR", help="A folder of manifests. By default, the one that would be served."
        ),
    ] = None,
) -> None:
    """Check a folder of manifests, and name each mistake with its remedy."""
    from orchestrator.catalog.folder import load_folder

    folder = folder or _served_folder()
    loaded = load_folder(folder)
    for label, colour, problems in (
        ("notice", "yellow", loaded.notices),
        ("mistake", "red", loaded.mistakes),
    ):
        for problem in problems:
            typer.echo(f"{typer.style(label, fg=colour, bold=True)}: {printable(str(problem))}")
    if loaded.mistakes:
        raise OrchestratorError(f"{folder} has {_count(len(loaded.mistakes), 'mistake')}.")
    kinds = Counter(entry.kind.lower() for entry in loaded.catalog.entries.values())
    kinds["route"] = len(loaded.catalog.routes)
    held = ", ".join(_count(number, kind) for kind, number in kinds.most_common() if number)
    typer.echo(f"{folder} has no mistakes: {held or 'no entries'}.")


def _served_folder() -> Path:
    from orchestrator.example import EXAMPLE_DIR
    from orchestrator.settings.core import CoreSettings

    catalog = CoreSettings.load().agent_catalog
    if catalog == "kubernetes":
        raise OrchestratorError("AGENT_CATALOG names a cluster. Name a folder: orchestrator check DIR")
    return Path(catalog).expanduser() if catalog else EXAMPLE_DIR


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
