"""A command reads the conversation's files from one folder, and returns files by writing them to another."""

import os
import shutil
import stat
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from engines.loop.runs import Run
from orchestrator.files import File, unused_name
from orchestrator.runners.contract import RunFiles
from orchestrator.runners.results import MAX_FILES

INPUT, OUTPUT = "files", "returned"
INPUT_FILES_OF_FULL_SIZE = 4
"""A run's copies take at most the room of this many files of the largest size."""


def copy_inputs(folder: Path, run: Run, files: RunFiles) -> None:
    """Copy the newest files that fit. The folder appears whole, so a second launch changes nothing in it."""
    if (folder / INPUT).exists():
        return
    room, names = INPUT_FILES_OF_FULL_SIZE * files.limits.agent_max_file_bytes, set[str]()
    folder.mkdir(exist_ok=True)
    scratch = Path(tempfile.mkdtemp(dir=folder))
    for file in reversed(run.files):
        names.add(name := unused_name(file.name, names))
        if file.size <= room and (content := files.read_input(run, file)) is not None:
            room -= file.size
            (scratch / name).write_bytes(content)
    with suppress(OSError):
        scratch.rename(folder / INPUT)


def make_folders(folder: Path, *, is_repeat: bool) -> dict[str, str]:
    """Make both folders, and give the variables that name them."""
    if is_repeat:  # What a lost attempt wrote may be half a file.
        shutil.rmtree(folder / OUTPUT, ignore_errors=True)
    for name in (INPUT, OUTPUT):
        (folder / name).mkdir(parents=True, exist_ok=True)
    return {"AGENT_FILES_DIR": str(folder / INPUT), "AGENT_OUTPUT_DIR": str(folder / OUTPUT)}


def output_names(folder: Path) -> list[str]:
    with suppress(OSError):
        return sorted(os.listdir(folder / OUTPUT))
    return []


def read_outputs(folder: Path, names: Collection[str], max_bytes: int) -> list[File]:
    """The regular files among these. It reads just past each limit, so that the excess is reported."""
    found: list[File] = []
    for name in names:
        # A link could lead anywhere on our disk, and a pipe would never end.
        with suppress(OSError), open(folder / OUTPUT / name, "rb", opener=_without_following) as file:
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                found.append(File(name, file.read(max_bytes + 1)))
        if len(found) > MAX_FILES:
            break
    return found


def _without_following(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
