"""`orchestrator init`: the example, copied as a starting point."""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.errors import OrchestratorError
from orchestrator.example import EXAMPLE_DIR


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put it.")] = Path("catalog"),
) -> None:
    """Copy the example catalog into a folder, to make your own. No file is overwritten."""
    files = sorted(path for path in EXAMPLE_DIR.iterdir() if path.is_file())
    try:
        if taken := [file.name for file in files if (folder / file.name).exists()]:
            raise OrchestratorError(f"{folder} already has {', '.join(taken)}. Name another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            # Not `copy`: an installed package's files may be read-only.
            shutil.copyfile(file, folder / file.name)
    except OSError as error:
        raise OrchestratorError(f"Cannot write to {folder}: {error.strerror}. Name another folder.") from None
    typer.echo(
        f"Copied the support desk example to {folder}. Next:\n\n"
        f"  export AGENT_CATALOG={shlex.quote(str(folder.absolute()))}\n"
        "  orchestrator check\n"
        "  orchestrator tool run list-orders\n"
        "  orchestrator serve"
    )
