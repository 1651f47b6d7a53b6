"""The processes that get killed, and a supervisor that starts each again, as Kubernetes would."""

import contextlib
import threading
import time
from typing import Self

from e2e.harness.stack import Stack
from e2e.harness.waiting import eventually
from e2e.soak.plan import APIS, WORKERS

START_SECONDS = 300


class Fleet:
    def __init__(self, stack: Stack):
        self.surprises: list[str] = []
        servers = stack.servers
        self._stack = stack
        self._members = {
            **dict(zip(APIS + WORKERS, stack.processes, strict=True)),
            "temporal": servers.temporal,
            "nats": servers.nats,
            "postgres": servers.postgres,
        }
        self._serving = set(self._members)
        self._down_until = dict.fromkeys(self._members, 0.0)
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._supervisors = [threading.Thread(target=self._supervise, args=[name]) for name in self._members]

    def __enter__(self) -> Self:
        for supervisor in self._supervisors:
            supervisor.start()
        return self

    def __exit__(self, *_) -> None:
        self._stop.set()
        for supervisor in self._supervisors:
            supervisor.join()

    def use_engine(self, engine: str) -> None:
        for api in self._stack.apis:
            api.env = {**api.env, "AGENT_ENGINE": engine}

    def await_serving(self, *names: str) -> None:
        """Those named, or all."""
        wanted = set(names or self._members)
        eventually(lambda: wanted <= self._serving, f"{', '.join(sorted(wanted))} to serve", START_SECONDS)

    def is_starting_one(self) -> bool:
        """One that never comes up does not count for ever."""
        now = time.monotonic()
        return any(
            now < at + START_SECONDS for name, at in self._down_until.items() if name not in self._serving
        )

    def kill(self, name: str, downtime: float) -> None:
        with self._lock:
            self._serving.discard(name)
            self._members[name].kill()
            self._down_until[name] = time.monotonic() + downtime

    def _supervise(self, name: str) -> None:
        process = self._members[name]
        while not self._stop.wait(0.1):
            with self._lock:
                if name in self._serving and not process.running:
                    self._serving.remove(name)
                    self.surprises.append(f"{name} stopped by itself; see {process.log}")
                if name in self._serving or time.monotonic() < self._down_until[name]:
                    continue
                # One that finds its database down exits, and is started again here.
                process.start(wait=False)
            with contextlib.suppress(OSError):
                if process.ready():
                    self._serving.add(name)
