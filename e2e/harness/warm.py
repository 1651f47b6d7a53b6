"""Starts `orchestrator` by forking a process that has already imported it.

The child is a process like any other, with its own settings, folder and output.
"""

import math
import multiprocessing
import multiprocessing.connection
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from scripts.process import Process
from scripts.servers import ROOT

ORCHESTRATOR = (sys.executable, "-m", "orchestrator")

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["e2e.harness.preload"])
# An exit status can be read only once, and starting one child reads those of all the others.
_reading = threading.Lock()


def can_fork(command: Sequence[object], env: Mapping[str, str]) -> bool:
    """Not for another installation or another copy of the source, nor if the imports are what is tested."""
    ours = tuple(command[: len(ORCHESTRATOR)]) == ORCHESTRATOR and env.get("PYTHONPATH") == str(ROOT)
    return ours and "PYTHONPROFILEIMPORTTIME" not in env


class Forked:
    """As much of `Popen` as `Process` uses. `streams` are the files for input, output and errors."""

    def __init__(
        self, command: Sequence[object], env: Mapping[str, str], cwd: Path, streams: Sequence[object]
    ):
        self._command = [str(part) for part in command]
        given = self._command[len(ORCHESTRATOR) :], dict(env), cwd, streams
        self._child = _forks.Process(target=_become, args=given, daemon=True)
        with _reading:
            self._child.start()
        self.pid = self._child.pid

    def poll(self) -> int | None:
        with _reading:
            return self._child.exitcode

    def wait(self, timeout: float | None = None) -> int:
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        # Once the status is read, the sentinel may never close: a sibling that is frozen as it starts has it.
        while (status := self.poll()) is None:
            if time.monotonic() >= deadline:
                raise subprocess.TimeoutExpired(self._command, timeout)
            multiprocessing.connection.wait([self._child.sentinel], 0.1)
        return status

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


class WarmProcess(Process):
    warm = True

    def _spawn(self):
        if not (self.warm and can_fork(self.command, self.env)):
            return super()._spawn()
        self.log.touch()
        return Forked(self.command, self.env, self._options["cwd"], (os.devnull, self.log, self.log))


def run(command: Sequence[object], env: Mapping[str, str], cwd: Path, input: str, timeout: float):
    """As `subprocess.run` with captured text."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("input", "output", "errors")]
        for stream, text in zip(streams, (input, "", ""), strict=True):
            stream.write_text(text)
        child = Forked(command, env, cwd, streams)
        try:
            status = child.wait(timeout)
        finally:
            child.send_signal(9)
        return subprocess.CompletedProcess(command, status, streams[1].read_text(), streams[2].read_text())


def _become(arguments: list[str], env: dict[str, str], cwd: Path, streams: Sequence[Path]) -> None:
    from orchestrator.cli import main

    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    for number, (name, path) in enumerate(zip(("stdin", "stdout", "stderr"), streams, strict=True)):
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY)
        os.dup2(descriptor, number)
        setattr(sys, name, os.fdopen(number, "w" if number else "r", buffering=1, closefd=False))
    sys.argv = ["orchestrator", *arguments]
    main()
