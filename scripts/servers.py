"""Finds the servers that `make run` and the tests need, installing each into `.tools/` on first use.

python -m scripts.servers [PROGRAM ...]     # install, and print the paths
"""

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

from orchestrator.errors import SetupError

ROOT = Path(__file__).resolve().parent.parent

CONDA_FORGE = {
    "temporal": "temporalio-cli ==1.7.0",
    "postgres": "postgresql ==18.6",
    "initdb": "postgresql ==18.6",
    "pg_ctl": "postgresql ==18.6",
    "etcd": "etcd ==3.4.16",
    "kube-apiserver": "kubernetes-server ==1.34.3",
    "helm": "kubernetes-helm ==4.2.0",
    "llama-server": "llama.cpp ==9222 cpu*",
    "node": "nodejs ==24.16.0",
    "python3.12": "python 3.12.*",
}
DEBIAN = ("nats-server", "pgbouncer")
PROGRAMS = (*CONDA_FORGE, *DEBIAN, "chromium")
NO_SERVERS = "ORCHESTRATOR_NO_SERVERS"
"""The variable that `make check` sets, so that nothing is found or downloaded."""


def tools_dir() -> Path:
    return Path(os.environ.get("ORCHESTRATOR_TOOLS_DIR") or ROOT / ".tools").absolute()


def find(program: str, tools: Path | None = None) -> Path:
    """The path of `program`, installed if need be."""
    _refuse_during_check(program)
    tools = tools or tools_dir()
    if program in DEBIAN:
        return _on_path(program) or install_once(tools / program, _from_debian) / "usr/sbin" / program
    if program == "chromium":
        return _chromium(tools)
    if program not in CONDA_FORGE:
        raise SetupError(f"{program} is not one of: {', '.join(PROGRAMS)}.")
    spec = CONDA_FORGE[program]
    prefix = tools / "-".join(re.findall(r"[\w.-]*\w", spec)[:2])
    return install_once(prefix, lambda folder: _from_conda_forge(spec, folder)) / "bin" / program


def install_once(folder: Path, install: Callable[[Path], None]) -> Path:
    """Fills `folder` by `install`, unless an earlier or concurrent caller has."""
    _refuse_during_check(folder.name)
    done = folder / ".installed"
    if done.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            print(f"Installing {folder.name} into {folder.parent}", file=sys.stderr, flush=True)
            shutil.rmtree(folder, ignore_errors=True)  # left by an interrupted attempt
            folder.mkdir()
            install(folder)
            done.touch()
    return folder


def temporal_command(port: int, database: Path, ui_port: int | None = None) -> list[str]:
    """A development server on loopback that keeps its state in a file, with its default throttles lifted."""
    return [
        str(find("temporal")),
        *("server", "start-dev", "--ip", "127.0.0.1", "--port", str(port)),
        *(("--ui-port", str(ui_port)) if ui_port else ("--headless",)),
        *("--db-filename", str(database), "--sqlite-pragma", "journal_mode=WAL"),
        *("--dynamic-config-value", "history.transferProcessorMaxPollRPS=10000"),
        *("--dynamic-config-value", "system.enableActivityEagerExecution=true"),
        *("--dynamic-config-value", "frontend.enableServerVersionCheck=false"),
        # Or it hands tasks to a silent worker for a minute, each of which then has to time out.
        *("--dynamic-config-value", 'frontend.keepAliveTime="3s"'),
        *("--dynamic-config-value", 'frontend.keepAliveTimeout="3s"'),
        *("--log-level", "error"),
    ]


def _refuse_during_check(name: str) -> None:
    if os.environ.get(NO_SERVERS):
        raise SetupError(
            f"`make check` runs no test that needs {name}. Get it in a fixture, so that the test is left out."
        )


def _on_path(program: str) -> Path | None:
    path = shutil.which(program)
    return Path(path) if path else None


def _from_conda_forge(spec: str, prefix: Path) -> None:
    import rattler

    async def install() -> None:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [spec], virtual_packages=machine)
        await rattler.install(records, prefix, show_progress=sys.stderr.isatty())

    # In a thread of its own, because the caller may be inside an event loop.
    with ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(asyncio.run, install()).result()
        except Exception as error:  # rattler's errors share no base class
            raise SetupError(f"Could not install {spec} from conda-forge: {error}") from error


def _from_debian(folder: Path) -> None:
    """Unpack the package that the folder is named for, and those it needs that the system lacks."""
    remedy = f"Install {folder.name}, and put it on PATH."
    if not shutil.which("apt-get"):
        raise SetupError(f"{folder.name} was not found. {remedy}")
    # Package lists of our own need no root, and work where the system's are empty.
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "partial").mkdir()
        apt = ["apt-get", "-q", "-o", f"Dir::State::Lists={scratch}", "-o", f"Dir::Cache={scratch}"]
        _run([*apt, "update"], remedy)
        fetch = ["install", "--download-only", "--reinstall", "--no-install-recommends", "-y", folder.name]
        _run([*apt, "-o", "Debug::NoLocking=1", "-o", f"Dir::Cache::Archives={scratch}", *fetch], remedy)
        for package in Path(scratch).glob("*.deb"):
            _run(["dpkg", "-x", str(package), str(folder)], remedy)


def _chromium(tools: Path) -> Path:
    def on_path() -> Path | None:
        return _on_path("chromium") or _on_path("chromium-browser") or _on_path("google-chrome")

    if not on_path() and os.geteuid() == 0 and shutil.which("apt-get"):
        remedy = "Install Chromium or Chrome, and put it on PATH."
        tools.mkdir(parents=True, exist_ok=True)
        with (tools / "chromium.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not on_path():
                _run(["apt-get", "-q", "update"], remedy)
                _run(["apt-get", "-qy", "install", "--no-install-recommends", "chromium"], remedy)
    return on_path() or _playwright_chromium(tools)


def _playwright_chromium(tools: Path) -> Path:
    """The headless Chromium that the installed Playwright was released with."""
    playwright = [sys.executable, "-m", "playwright"]

    def install(folder: Path) -> None:
        _run(
            [*playwright, "install", "--only-shell", "--no-progress", "chromium"],
            "Put Chromium or Chrome on PATH, or set HTTPS_PROXY, or PLAYWRIGHT_DOWNLOAD_HOST to a mirror.",
            name="Playwright's download of Chromium",
            env={"PLAYWRIGHT_BROWSERS_PATH": str(folder)},
        )

    folder = install_once(tools / f"playwright-{version('playwright')}", install)
    browser = next(folder.glob("chromium*/*/chrome-headless-shell"))
    # The download has none of the system libraries that it needs.
    remedy = f"Install its libraries: sudo {' '.join(playwright)} install-deps chromium"
    _run([str(browser), "--version"], remedy, name="Playwright's Chromium")
    return browser


def _run(
    command: list[str],
    remedy: str,
    name: str | None = None,
    env: dict[str, str] | None = None,
) -> None:
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive", **(env or {})}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode:
        # Playwright repeats its error for each attempt, with the server's page and a stack trace.
        first_error = re.search(r"(?m)^Error: (.*?)( body '.*)?$", result.stderr + result.stdout)
        cause = first_error[1] if first_error else " ".join(result.stderr.split())[-300:]
        raise SetupError(f"{name or command[0]} failed ({cause}). {remedy}")


def main() -> None:
    try:
        for program in sys.argv[1:] or PROGRAMS:
            print(find(program))
    except SetupError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
