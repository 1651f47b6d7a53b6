"""The arguments and environment that a command is started with."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from orchestrator.catalog.entries import Runnable
from orchestrator.runners.contract import LaunchRefused
from orchestrator.settings import certificates

MAX_ARGUMENT_BYTES = 128 * 1024 - 1
"""Linux's limit, applied everywhere so that a tool behaves the same on a laptop and in production."""


def basic_environment() -> dict[str, str]:
    """The variables that find programs, read text and trust AGENT_CA_FILE, and none of our keys."""
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": os.path.expanduser("~"),
        "LANG": os.environ.get("LANG") or "C.UTF-8",
        **certificates.in_force,
    }


def environment(entry: Runnable) -> dict[str, str]:
    return basic_environment() | {variable.name: variable.value for variable in entry.env}


def program_line(command: Sequence[str], folder: Path, search_path: str) -> list[str]:
    program, *rest = command
    if program in ("python", "python3"):
        # Unbuffered, so that progress is seen when it is printed.
        return [sys.executable, "-u", *rest]
    folders = os.pathsep.join(os.path.join(folder, place) for place in search_path.split(os.pathsep))
    found = shutil.which(os.path.join(folder, program) if "/" in program else program, path=folders)
    if found is None:
        raise LaunchRefused(f'The program "{program}" does not exist or is not executable.')
    return [found, *rest]
