"""Starts the model, the servers and the contenders. Each peer gets an environment of its own."""

import hashlib
import json
import shutil
import subprocess
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import aiohttp

from benchmarks.contenders import Aegra, Contender, Direct, OurGraph, Ours
from benchmarks.model import TOOL
from e2e.harness.catalog import manifest, tool
from e2e.harness.services import Servers
from e2e.harness.stack import Stack, clean_environment
from scripts.process import Process, free_port, listening
from scripts.servers import ROOT, find, install_once, tools_dir

PEERS = Path(__file__).with_name("peers")
BARE, AEGRA, PYDANTIC, TEMPORAL_GRAPH = "create_agent", "Aegra", "Pydantic AI", "temporalio-langgraph"
ENGINES = ("langgraph", "temporal")
RIVALS = {"langgraph": (BARE, AEGRA), "temporal": (PYDANTIC, TEMPORAL_GRAPH)}
MODULES = {
    BARE: "bare_agent",
    AEGRA: "aegra_graph",
    PYDANTIC: "pydantic_agent",
    TEMPORAL_GRAPH: "temporal_graph",
}

LOOK_UP = tool(
    TOOL,
    description="Look up an order by its id.",
    python="orders:look_up_order",
    parameters={"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]},
)


class Field(ExitStack):
    def __init__(self, folder: Path, http: aiohttp.ClientSession, peers: Iterable[str]):
        super().__init__()
        self._folder, self._http, self._peers = folder, http, peers
        self._servers = self.enter_context(Servers(folder))

    @cached_property
    def direct(self) -> Direct:
        port = free_port()
        command = [sys.executable, "-m", "benchmarks.model", str(port)]
        process = Process(
            "model", command, self._folder / "model.log", ready=lambda: listening(port), cwd=ROOT
        )
        return Direct("model alone", f"http://127.0.0.1:{port}/v1", self.enter_context(process), self._http)

    @cached_property
    def everyone(self) -> list[Contender]:
        ours = [self.ours(self, engine) for engine in ENGINES]
        return [self.direct, *ours, *map(self.peer, self._peers)]

    def ours(self, until: ExitStack, engine: str, tools: Iterable[dict] = (), own_servers=False) -> Ours:
        """A new service with the default settings, and an empty store."""
        servers = self._servers
        if own_servers:
            servers = until.enter_context(Servers(self._folder / f"servers-{free_port()}"))
        stack = Stack(servers, engine, env=self._settings)
        stack.catalog.write("standard", LOOK_UP, *tools)
        shutil.copy(PEERS / "orders.py", stack.catalog.folder)
        return Ours(engine, stack.url, until.enter_context(stack).api, self._http)

    def scripted(self, engine: str, manifests: Iterable[dict]) -> Stack:
        """A service with the tests' tools, and their model, which can be told what to answer and when."""
        env = {"AGENT_LOG_LEVEL": "warning", "AGENT_MERGE_STEPS_SECONDS": None}
        return Stack(self._servers, engine, env=env, manifests=manifests)

    def unstarted(self, engine: str, postgres: bool) -> Stack:
        """A service whose store can be filled before it is entered."""
        return Stack(self._servers, engine, env=self._settings, postgres=postgres)

    def our_graph(self, engine: str, postgres: bool = False) -> OurGraph:
        """A new service that has only Aegra's graph. With `postgres`, its store is on Aegra's server."""
        stack = Stack(self._servers, engine, env=self._settings | {"AGENT_MODEL": None}, postgres=postgres)
        spec = {"graph": f"{MODULES[AEGRA]}:graph", "pythonPath": [str(PEERS)], "allowedRoles": ["customer"]}
        stack.catalog.write("standard", manifest("Agent", OurGraph.model, description="Orders.", **spec))
        name = f"{engine}, PostgreSQL" if postgres else engine
        return OurGraph(name, stack.url, self.enter_context(stack).api, self._http)

    @property
    def _settings(self) -> dict[str, str | None]:
        return {
            "OPENAI_BASE_URL": self.direct.url,
            "AGENT_LOG_LEVEL": "warning",
            "AGENT_MERGE_STEPS_SECONDS": None,
        }

    def peer(self, name: str) -> Contender:
        module, port = MODULES[name], free_port()
        folder = self._folder / module
        folder.mkdir()
        env = clean_environment() | {
            "PYTHONPATH": str(PEERS),
            "PORT": str(port),
            "OPENAI_BASE_URL": self.direct.url,
            "OPENAI_API_KEY": "unused",
        }
        arguments = ["-c", f"import uvloop, {module}; uvloop.run({module}.main())"]
        if name == AEGRA:
            (folder / "aegra.json").write_text(
                json.dumps({"graphs": {"agent": f"{PEERS}/{module}.py:graph"}})
            )
            env |= {"DATABASE_URL": self._servers.postgres.create_database(), "LOG_LEVEL": "WARNING"}
            arguments = ["-m", "uvicorn", "aegra_api.main:app", "--host", "127.0.0.1", "--port", str(port)]
            arguments += ["--no-access-log", "--timeout-keep-alive", "75"]
        elif name != BARE:
            env["TEMPORAL_ADDRESS"] = self._servers.temporal.address
        command, log = [_python_of(module), *arguments], folder / "log"
        process = self.enter_context(
            Process(name, command, log, ready=lambda: listening(port), env=env, cwd=folder)
        )
        return (Aegra if name == AEGRA else Contender)(name, f"http://127.0.0.1:{port}", process, self._http)


def _python_of(module: str) -> Path:
    pins, uv = PEERS / "requirements" / f"{module}.txt", Path(sys.executable).with_name("uv")

    def install(folder: Path) -> None:
        # Aegra needs a newer Python than we do.
        python = find("python3.12") if module == MODULES[AEGRA] else sys.executable
        subprocess.run([uv, "venv", "--quiet", "--python", python, folder], check=True)
        subprocess.run([uv, "pip", "install", "--quiet", "--python", folder, "-r", pins], check=True)

    version = hashlib.sha256(pins.read_bytes()).hexdigest()[:8]
    return install_once(tools_dir() / f"{module}-{version}", install) / "bin/python"
