"""The JavaScript clients in `e2e/clients/`, installed into `.tools/` on first use."""

import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

from scripts.servers import ROOT, find, install_once, tools_dir

SOURCE = ROOT / "e2e" / "clients"


def node_env() -> dict[str, str]:
    return {**os.environ, "PATH": os.pathsep.join([str(find("node").parent), os.environ["PATH"]])}


def packages() -> Path:
    """The folder that has `node_modules`."""

    def install(folder: Path) -> None:
        for name in ("package.json", "package-lock.json", ".npmrc"):
            shutil.copy(SOURCE / name, folder)
        command = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"]
        done = subprocess.run(command, cwd=folder, env=node_env(), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    digest = hashlib.sha256((SOURCE / "package-lock.json").read_bytes()).hexdigest()[:12]
    return install_once(tools_dir() / f"clients-{digest}", install)


def start_script(source: str, **given) -> subprocess.Popen[str]:
    """Start a module, with pipes. It imports the packages by name, and finds `given` in `process.argv[1]`."""
    command = [find("node"), "--input-type=module", "--eval", source, json.dumps(given)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, cwd=packages(), env=node_env(), text=True, **pipes)


def run_script(source: str, **given) -> str:
    """What a module prints. It must succeed."""
    with start_script(source, **given) as process:
        try:
            printed, errors = process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == 0, errors
    return printed
