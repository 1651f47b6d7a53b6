"""The parts that suffer the faults, and a supervisor that starts each again, as Kubernetes would."""

import contextlib
import math
import signal
import threading
import time
from typing import Self

from e2e.harness.proxy import Proxy
from e2e.harness.stack import Stack
from e2e.harness.waiting import eventually
from e2e.soak.plan import APIS, WORKERS, Fault

START_SECONDS = 300


class Fleet:
    def __init__(self, stack: Stack, proxies: dict[str, Proxy]):
        self.surprises: list[str] = []
        self.segfaults = 0
        self._proxies = proxies
        self._passing = {}
        """What ends each part's freeze or black hole."""
        servers = stack.servers
        self._stack = stack
        self._members = {
            **dict(zip(APIS + WORKERS, stack.processes, strict=True)),
            "temporal": servers.temporal,
            "nats": servers.nats,
            "postgres": servers.postgres,
        }
        self._started, self._seen_ready, self._serving = (set(self._members) for _ in range(3))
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
        for undo in self._passing.values():
            undo.close()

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

    def strike(self, fault: Fault) -> None:
        name, process = fault.victim, self._members[fault.victim]
        with self._lock:
            self._notice_a_crash(name)
            self._serving.discard(name)
            self._down_until[name] = time.monotonic() + fault.seconds
            if fault.kind == "kill":
                process.kill()
                return
            undo = self._passing[name] = contextlib.ExitStack()
            undo.enter_context(
                process.frozen() if fault.kind == "freeze" else self._proxies[name].black_hole()
            )

    def _notice_a_crash(self, name: str) -> None:
        process = self._members[name]
        if name not in self._started or process.running:
            return
        self._started.remove(name)
        self._serving.discard(name)
        if process.wait() == -signal.SIGSEGV:
            self.segfaults += 1
        elif name in self._seen_ready and process.wait() != -signal.SIGKILL:
            self.surprises.append(f"{name} stopped by itself; see {process.log}")

    def _supervise(self, name: str) -> None:
        process = self._members[name]
        while not self._stop.wait(0.1):
            with self._lock:
                self._notice_a_crash(name)
                if name in self._serving or time.monotonic() < self._down_until[name]:
                    continue
                if name in self._passing:
                    self._passing.pop(name).close()
                # One that finds its database down exits, and is started again here.
                if name not in self._started:
                    self._seen_ready.discard(name)
                    self._started.add(name)
                    process.start(wait=False)
            with contextlib.suppress(OSError):
                if process.ready():
                    self._seen_ready.add(name)
                    self._serving.add(name)
                    self._down_until[name] = -math.inf  # so that a crash loop does not count as starting
