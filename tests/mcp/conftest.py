import asyncio
import json
import sys
import time
import uuid
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from e2e.harness.catalog import manifest
from engines import background
from engines.loop.gate import CallOrigin, GateRequest, Permit
from engines.loop.runs import Run
from engines.loop.values import Call, Caller
from orchestrator.catalog.documents import Document
from orchestrator.catalog.loading import load
from orchestrator.gate.gate import Gate
from orchestrator.runners.contract import RunnerContext, place_of
from orchestrator.runners.mcp.connector import Connector
from orchestrator.runners.mcp.launcher import McpLauncher
from orchestrator.runners.mcp.source import McpCatalog, McpGate
from orchestrator.runners.table import RUNNERS
from orchestrator.settings.tools import ToolSettings
from tests.linked_accounts import LinkedAccounts

COMMAND = [sys.executable, "-IS", str(Path(__file__).with_name("old_server.py"))]


class Rig:
    """The real source, gate and launcher on `old_server`. It stands in for the manifests."""

    def __init__(self, folder, cleanup):
        self.folder = folder
        self.cleanup = cleanup
        self.changed = asyncio.Event()

    def lists(self, *tools):
        tools = [
            {"name": tool, "inputSchema": {"type": "object"}} if isinstance(tool, str) else tool
            for tool in tools
        ]
        (self.folder / "draft").write_text(json.dumps(tools))
        (self.folder / "draft").replace(self.folder / "tools.json")

    def declares(self, *others, **spec):
        server = manifest("McpServer", "old", **{"command": COMMAND, "allowedRoles": ["customer"], **spec})
        loaded = load((Document(body, "here", self.folder) for body in (server, *others)), RUNNERS)
        assert loaded.mistakes == []
        self.current = loaded.catalog
        self.changed.set()

    async def start(self, *others, timeout=60, refresh=600, **spec):
        self.declares(*others, **spec)
        self.connector = Connector(timeout, 1 << 20)
        self.source = McpCatalog(self, self.connector, refresh)
        self.cleanup.push_async_callback(self.source.close)
        self.cleanup.callback(asyncio.create_task(background.repeat("mcp", self.source.sync)).cancel)
        self.gate = McpGate(Gate(self.source, LinkedAccounts()), self.source)
        limits = ToolSettings(_env_file=None)
        self.launcher = McpLauncher(
            RunnerContext(limits, self.folder, None, LinkedAccounts(), None, self.source, None, None)
        )
        return await self.source.error_of(self.current.servers["old"])

    @property
    def names(self):
        return {entry.name for entry in self.source.current.visible(("customer",))}

    @property
    def calls(self):
        path = self.folder / "calls"
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    async def ask(self, name, subject="ann", approved=None, **arguments):
        call = Call("call", name, json.dumps(arguments))
        return await self.gate.check(
            GateRequest(Caller(subject, ("customer",)), call, CallOrigin.MODEL, "", "", "", approved=approved)
        )

    async def call(self, name, subject="ann", **arguments):
        permit = await self.ask(name, subject, **arguments)
        if not isinstance(permit, Permit):
            return permit.outcome
        where = "mcp", place_of(self.folder), time.time()
        run = Run(
            uuid.uuid4().hex,
            "",
            "",
            "",
            Caller(subject),
            name,
            arguments,
            *where,
            idempotent=permit.idempotent,
        )
        return await self.launcher.launch(permit, run)

    async def until(self, check):
        async with asyncio.timeout(60):
            while not check():
                await asyncio.sleep(0.01)


@pytest.fixture
async def rig(tmp_path):
    async with AsyncExitStack() as cleanup:
        yield Rig(tmp_path, cleanup)
