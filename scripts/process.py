"""A child process that can be killed and started again, and a loopback port for it."""

import fcntl
import json
import os
import random
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self
from urllib.request import ProxyHandler, Request, build_opener

from orchestrator.errors import SetupError


def free_port() -> int:
    """A loopback port that stays ours until this process ends, even while nothing listens on it.

    It lies below the range that the kernel gives to outgoing connections, and a file lock keeps it from
    other callers, so a killed server can always come back on it.
    """
    locks = Path(tempfile.gettempdir(), f"agent-orchestrator-ports-{os.getuid()}")
    locks.mkdir(exist_ok=True)
    while True:
        port = random.SystemRandom().randrange(20000, 32000)
        lock = os.open(locks / str(port), os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            os.close(lock)
        else:
            return port


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def loopback_request(port: int, path: str, body: object = None, token: str | None = None) -> Any:
    """The JSON answer to a GET, or to a POST if there is a body. Raises `OSError` unless it succeeds."""
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
    data = json.dumps(body).encode() if body else None
    request = Request(f"http://127.0.0.1:{port}{path}", data, headers)
    with build_opener(ProxyHandler({})).open(request, timeout=30) as response:
        return json.load(response)


class Process:
    """Runs `command` with its output appended to `log`. `options` go to `subprocess.Popen`."""

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        log: Path,
        *,
        ready: Callable[[], bool] = lambda: True,
        env: Mapping[str, str] | None = None,
        stop_signal: signal.Signals = signal.SIGTERM,
        **options: Any,
    ) -> None:
        self.name = name
        self.command = command
        self.log = log
        self.ready = ready
        self.env = env
        self._stop_signal = stop_signal
        self._options = options
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        assert self._child, f"{self.name} was never started"
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def start(self, wait: bool = True) -> Self:
        """Starts the process, unless it is running."""
        if not self.running:
            self.log.parent.mkdir(parents=True, exist_ok=True)
            self._child = self._spawn()
        if wait:
            self.wait_until_ready()
        return self

    def _spawn(self) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            return subprocess.Popen(
                self.command, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self._options
            )

    def wait_until_ready(self, timeout: float = 120) -> None:
        deadline = time.monotonic() + timeout
        try:
            while not self.ready():
                if not self.running or time.monotonic() > deadline:
                    what = f"was not ready in {timeout:g} s" if self.running else "stopped while starting"
                    raise SetupError(f"{self.name} {what}. The end of {self.log}:\n{self.output()[-4000:]}")
                time.sleep(0.05)
        except BaseException:
            self.kill()
            raise

    def send_signal(self, number: int) -> None:
        if self._child:
            self._child.send_signal(number)

    def wait(self, timeout: float | None = None) -> int | None:
        return self._child.wait(timeout) if self._child else None

    def kill(self) -> None:
        """Send SIGKILL to this process alone."""
        self.send_signal(signal.SIGKILL)
        self.wait()

    def terminate(self, timeout: float = 30) -> int | None:
        """Asks the process to stop, kills it after `timeout`, and returns its exit status."""
        self.send_signal(self._stop_signal)
        try:
            self.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
        return self.wait()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Stop the process with SIGSTOP, and let it go on afterwards."""
        self.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.send_signal(signal.SIGCONT)

    def restart(self, wait: bool = True) -> Self:
        """Kill the process, and start it again."""
        self.kill()
        return self.start(wait)

    def output(self) -> str:
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.terminate(timeout=5)
