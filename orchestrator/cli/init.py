"""`orchestrator init`: an example, copied as a starting point."""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.errors import OrchestratorError
from orchestrator.example import EXAMPLE_DIR, PYTHON_PROJECT_DIR


def init(
    folder: Annotated[
        Path | None,
        typer.Argument(
            metavar="DIR", help="Where to put it.", show_default="catalog, or my-agent with --python"
        ),
    ] = None,
    python: Annotated[
        bool, typer.Option("--python", help="Start from a small project: typed tools, an approval, a test.")
    ] = False,
) -> None:
    """Copy the example catalog into a folder, to make your own. No file is overwritten."""
    if python:
        folder = folder or Path("my-agent")
        _copy(PYTHON_PROJECT_DIR, folder)
        typer.echo(
            f"Wrote a small Python project to {folder}. Next:\n\n"
            f"  cd {shlex.quote(str(folder))}\n"
            '  export AGENT_CATALOG="$PWD/catalog"\n'
            "  orchestrator check\n"
            "  pip install pytest && pytest\n"
            "  orchestrator serve"
        )
        return
    folder = folder or Path("catalog")
    _copy(EXAMPLE_DIR, folder)
    typer.echo(
        f"Copied the support desk example to {folder}. Next:\n\n"
        f"  export AGENT_CATALOG={shlex.quote(str(folder.absolute()))}\n"
        "  orchestrator check\n"
        "  orchestrator tool run list-orders\n"
        "  orchestrator serve"
    )


def _copy(example: Path, folder: Path) -> None:
    files = (path.relative_to(example) for path in example.rglob("*") if path.is_file())
    names = sorted(name for name in files if "__pycache__" not in name.parts)
    try:
        if taken := [str(name) for name in names if (folder / name).exists()]:
            raise OrchestratorError(f"{folder} already has {', '.join(taken)}. Name another folder.")
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for name in names:
            # Not `copy`: an installed package's files may be read-only.
            shutil.copyfile(example / name, folder / name)
    except OSError as error:
        raise OrchestratorError(f"Cannot write to {folder}: {error.strerror}. Name another folder.") from None
