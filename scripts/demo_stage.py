"""The demo's processes: a Temporal server, an API and a worker."""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from orchestrator.errors import SetupError
from scripts.process import Process, free_port, listening, loopback_request
from scripts.servers import temporal_command

T = TypeVar("T")

TIMEOUT_SECONDS = 90
INHERITED = ("PATH", "HOME", "PYTHONPATH", "LD_LIBRARY_PATH")
IDENTITIES = {
    "helpdesk": {"subject": "helpdesk", "roles": ["gateway", "customer"]},
    "manager": {"subject": "manager", "roles": ["manager"]},
}


class Stage(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        temporal_port, api_port, worker_port = free_port(), free_port(), free_port()
        self._ledger = folder / "data" / "tools" / "ledger.jsonl"
        # None of the user's own settings, which could name a real database.
        env = {name: os.environ[name] for name in INHERITED if name in os.environ} | {
            "AGENT_ENGINE": "temporal",
            "AGENT_EMBEDDED_WORKER": "false",
            "AGENT_CATALOG": str(Path(__file__).resolve().with_name("demo-desk")),
            "AGENT_DATA_DIR": str(folder / "data"),
            "AGENT_HTTP_PORT": str(api_port),
            "AGENT_WORKER_HTTP_PORT": str(worker_port),
            "AGENT_STATIC_IDENTITIES": json.dumps(IDENTITIES),
            "TEMPORAL_ADDRESS": f"127.0.0.1:{temporal_port}",
        }

        def process(name: str, command: list[str], port: int) -> Process:
            log = folder / f"{name}.log"
            made = Process(
                name, command, log, ready=lambda: listening(port), env=env, cwd=folder, start_new_session=True
            )
            self.callback(made.kill)
            return made

        orchestrator = [sys.executable, "-m", "orchestrator"]
        server = temporal_command(temporal_port, folder / "temporal.db")
        self.temporal = process("Temporal", server, temporal_port)
        self.api = process("API", [*orchestrator, "serve"], api_port)
        self.worker = process("worker", [*orchestrator, "worker"], worker_port)
        self._api_port = api_port

    def call(self, token: str, path: str, body: dict[str, Any] | None = None) -> Any:
        return loopback_request(self._api_port, path, body, token)

    def ledger(self) -> list[dict[str, str]]:
        lines = self._ledger.read_text().split("\n")[:-1] if self._ledger.exists() else []
        return [json.loads(line) for line in lines]


def until(check: Callable[[], T | None], what: str) -> T:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := check()):
        if time.monotonic() > deadline:
            raise SetupError(f"The demo waited {TIMEOUT_SECONDS} s for {what}.")
        time.sleep(0.1)
    return value
