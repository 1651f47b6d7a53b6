"""The product as real processes, with a folder, a catalog, a store and a task queue of their own."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

import httpx

from e2e.harness.catalog import Catalog, count_tool
from e2e.harness.services import Servers
from e2e.harness.users import User
from e2e.harness.waiting import eventually, unique
from e2e.harness.warm import ORCHESTRATOR, WarmProcess, can_fork, run
from orchestrator.catalog.folder import load_folder
from orchestrator.runners.table import RUNNERS
from scripts.process import Process, free_port, listening
from scripts.servers import ROOT

# Loading the certificates for each probe would take more CPU than the process that is starting gets.
PLAIN_HTTP = {"trust_env": False, "verify": False}

IDENTITIES = {
    "customer-1": ["customer"],
    "customer-2": ["customer"],
    "manager-1": ["manager"],
    "operator-1": ["operator"],
    "gateway-1": ["gateway", "customer"],
    "visitor-1": ["visitor"],
    "catalog-probe": ["catalog-probe"],
}


def clean_environment() -> dict[str, str]:
    """This process's environment without the developer's own settings, keys and cluster."""
    ours = ("AGENT_", "OPENAI_", "TEMPORAL_", "TASK_QUEUE", "IDENTITY_", "OTEL_", "KUBE", "LANGSMITH_")
    ours += ("ANTHROPIC_", "AWS_", "AZURE_", "GEMINI_", "GOOGLE_", "MODEL_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    kept.pop("PYTHONDONTWRITEBYTECODE", None)  # or each start would compile every library anew
    no_aws = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    return {**kept, **no_aws, "KUBECONFIG": os.devnull, "PYTHONUNBUFFERED": "1"}


class Stack:
    """`apis` times `orchestrator serve`, and `workers` times `orchestrator worker`.

    `workers` counts under Temporal only, where it also turns the embedded worker off. `env` has the last
    word on every setting, and `None` there unsets one. `identities` adds subjects, with their roles. `warm`
    forks the processes, which is quicker, and makes their memory useless as a measure.
    """

    def __init__(
        self,
        servers: Servers,
        engine: str,
        *,
        env: Mapping[str, object] | None = None,
        manifests: Iterable[dict] = (),
        identities: Mapping[str, list[str]] | None = None,
        apis: int = 1,
        workers: int = 0,
        nats: bool = False,
        postgres: bool = False,
        warm: bool = False,
    ):
        self.warm = warm
        self.servers = servers
        self.model = servers.model
        self.engine = engine
        self.env = dict(env or {})
        self.identities = {**IDENTITIES, **(identities or {})}
        self.task_queue = unique("stack")
        self.folder = servers.folder / self.task_queue
        self.data_dir = self.folder / "data"
        self.catalog = Catalog(self.folder / "catalog", manifests)
        self.database_url = servers.postgres.create_database() if postgres else None
        self.nats_url = servers.nats.url if nats else None
        self.apis = [self._process("serve", number) for number in range(apis)]
        self.workers = [self._process("worker", number) for number in range(workers)]
        self.api = self.apis[0]
        self.url = self.api.url
        # Where nothing listens, until the stack first runs under Temporal.
        self._temporal_address = f"127.0.0.1:{free_port()}"
        self._users: dict[tuple[str, int], User] = {}

    def user(self, subject: str, api: int = 0) -> User:
        assert subject in self.identities, f"{subject} is not among {list(self.identities)}"
        if (subject, api) not in self._users:
            self._users[subject, api] = User(self.apis[api].url, f"token-of-{subject}", subject)
        return self._users[subject, api]

    customer = property(lambda self: self.user("customer-1"))
    other_customer = property(lambda self: self.user("customer-2"))
    manager = property(lambda self: self.user("manager-1"))
    operator = property(lambda self: self.user("operator-1"))
    gateway = property(lambda self: self.user("gateway-1"))
    visitor = property(lambda self: self.user("visitor-1"))

    def add(self, *manifests: dict) -> Path:
        """Adds a file to the catalog of a running stack, and waits until it is in use."""
        path = self.catalog.write(unique("added"), *manifests)
        if mistakes := load_folder(self.catalog.folder, RUNNERS).mistakes:
            path.unlink()  # a broken file would block every later edit
            raise AssertionError("\n".join(map(str, mistakes)))
        self.await_catalog()
        return path

    def await_catalog(self) -> None:
        """Waits until the edits made so far are in use, by the one worker that happens to be asked."""
        name = unique("probe")
        self.catalog.write("probe", count_tool(name, allowedRoles=["catalog-probe"]))

        def offered() -> bool:
            script = self.model.script()
            self.user("catalog-probe").chat(f"{name} {script}")
            return name in script.requests[0].tools

        eventually(offered, "the catalog to reload", timeout=30)

    def runs(self, label: str | None = None, tool: str | None = None) -> list[dict]:
        """The ledger: `{tool, run_id, subject, pid, arguments}` for each run of a test tool, oldest first."""
        return self.catalog.runs(label, tool)

    def environment(self) -> dict[str, str]:
        if self.engine == "temporal":
            self._temporal_address = self.servers.temporal.address
        tokens = {f"token-of-{s}": {"subject": s, "roles": roles} for s, roles in self.identities.items()}
        settings = {
            **clean_environment(),
            "PYTHONPATH": ROOT,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "AGENT_ENGINE": self.engine,
            "AGENT_CATALOG": self.catalog.folder,
            "AGENT_DATA_DIR": self.data_dir,
            "AGENT_DATABASE_URL": self.database_url,
            "AGENT_NATS_URL": self.nats_url,
            "AGENT_STATIC_IDENTITIES": json.dumps(tokens),
            "AGENT_EMBEDDED_WORKER": "false" if self.workers and self.engine == "temporal" else None,
            "AGENT_MODEL": "scripted",
            # Real models are too slow for their steps to merge.
            "AGENT_MERGE_STEPS_SECONDS": 0,
            "AGENT_MODEL_BACKOFF_SECONDS": 0.05,
            "OPENAI_BASE_URL": self.model.url,
            "OPENAI_API_KEY": "key-of-the-scripted-model",
            "TEMPORAL_ADDRESS": self._temporal_address,
            "TASK_QUEUE": self.task_queue,
            **self.env,
        }
        return {name: str(value) for name, value in settings.items() if value is not None}

    def cli(self, *arguments: object, env: Mapping[str, str] | None = None, input: str = ""):
        """Runs `orchestrator` to its end, with this stack's settings."""
        settings = {"AGENT_HTTP_PORT": str(self.api.port), **self.environment(), **(env or {})}
        command = [*ORCHESTRATOR, *map(str, arguments)]
        options = {"env": settings, "cwd": self.folder, "input": input, "timeout": 90}
        if self.warm and can_fork(command, settings):
            return run(command, **options)
        return subprocess.run(command, capture_output=True, text=True, **options)

    @property
    def processes(self) -> list[Process]:
        return [*self.apis, *self.workers]

    def start(self, wait: bool = True) -> Self:
        """Starts whatever is not running, with the engine and `env` as they are now."""
        wanted = self.processes if self.engine == "temporal" else self.apis
        for process in wanted:
            ports = dict.fromkeys(("AGENT_HTTP_PORT", "AGENT_WORKER_HTTP_PORT"), str(process.port))
            process.env = {**ports, **self.environment()}
            process.start(wait=False)
        for process in wanted if wait else ():
            process.wait_until_ready()
        return self

    def kill(self) -> None:
        """SIGKILL to every process. Detached tools live on, as they would."""
        for process in self.processes:
            process.kill()

    def terminate(self, timeout: float = 40) -> list[int | None]:
        """SIGTERM to each process in turn; their exit statuses."""
        return [process.terminate(timeout) for process in self.processes]

    def restart(self) -> Self:
        """A crash, then a start."""
        self.kill()
        return self.start()

    def change_engine(self, engine: str) -> Self:
        """Stops the APIs gracefully and starts them on `engine`. Workers stay up, to drain."""
        for api in self.apis:
            api.terminate()
        self.engine = engine
        return self.start()

    def metrics(self) -> str:
        """A scrape that has the store's gauges. They are left out when the store is slow to answer."""

        def whole() -> str:
            text = self.operator.http.get("/metrics").text
            return text if "orchestrator_pending_notifications" in text else ""

        return eventually(whole, "a scrape with the store's gauges")

    def logs(self) -> str:
        return "\n".join(process.output() for process in self.processes)

    def close(self) -> None:
        self.kill()
        for user in self._users.values():
            user.close()
        self._users.clear()
        self.catalog.end_runs()

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_) -> None:
        self.close()

    def _process(self, command: str, number: int) -> "Service":
        return Service(command, self.folder / f"{command}-{number}.log", self.warm)


class Service(WarmProcess):
    """One `orchestrator serve` or `orchestrator worker`."""

    def __init__(self, command: str, log: Path, warm: bool):
        self.warm = warm
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        super().__init__(log.stem, [*ORCHESTRATOR, command], log, ready=self._answers, cwd=log.parent)

    def _answers(self) -> bool:
        # Health, not readiness: a test may start the service while Temporal or the broker is down.
        try:
            return listening(self.port) and httpx.get(f"{self.url}/healthz", **PLAIN_HTTP).is_success
        except httpx.TransportError:
            return False
