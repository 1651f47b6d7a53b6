"""Release 0.1.0 itself, taken from the repository's history and installed into `.tools/` on first use."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

from scripts.servers import ROOT, install_once, tools_dir

COMMIT = "f1a98e0"


def install(commit: str = COMMIT) -> Path:
    """The folder of that commit's source. `libraries` in it has each pin that differs from today's."""
    pins = _git("show", f"{commit}:requirements.txt", commit=commit).decode().splitlines()
    today = (ROOT / "requirements.txt").read_text().splitlines()
    wanted = "\n".join(pin for pin in pins if pin not in today).encode()

    def fill(folder: Path) -> None:
        source = _git("archive", commit, "orchestrator", "engines", "bridge", commit=commit)
        subprocess.run(["tar", "-x", "-C", folder], input=source, check=True)
        pip = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", sys.executable]
        target = ["--target", folder / "libraries", "--no-deps", "--requirements", "-"]
        subprocess.run([*pip, *target], input=wanted, check=True)

    return install_once(tools_dir() / f"release-{commit}-{hashlib.sha256(wanted).hexdigest()[:12]}", fill)


def python_path(folder: Path) -> str:
    """The PYTHONPATH that puts an installed release ahead of the editable install."""
    return os.pathsep.join(map(str, (folder, folder / "libraries")))


def _git(*arguments: str, commit: str) -> bytes:
    done = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, (
        f"This test runs commit {commit}, which this copy of the repository lacks. "
        f"Run it in a full clone, or run `git fetch --unshallow`. {done.stderr.decode()}"
    )
    return done.stdout
