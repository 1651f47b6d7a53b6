import asyncio
import textwrap
import time
import uuid
from dataclasses import replace
from types import SimpleNamespace

import pytest

from engines.loop.gate import Effect, Permit
from engines.loop.runs import Run
from engines.loop.values import Caller
from orchestrator.runners.command import CommandTool
from orchestrator.runners.command.launcher import CommandLauncher
from orchestrator.runners.contract import RunnerContext, place_of
from orchestrator.runners.python import PythonTool
from orchestrator.runners.python.launcher import PythonLauncher
from orchestrator.settings.tools import ToolSettings


class Bench:
    """A catalog folder and a data folder. It is also the launchers' bus, catalog and source of secrets."""

    token = "token-0123456789"

    def __init__(self, root):
        self.folder = root / "catalog"
        self.folder.mkdir(exist_ok=True)
        self.data = root / "data"
        self.published = []
        self.current = SimpleNamespace(entries={})

    async def reveal(self, permit, run):
        return {"SHOP_TOKEN": self.token}

    async def refresh(self, run):
        pass

    async def mask(self, run, text):
        return text.replace(self.token, "***")

    def publish(self, turn_id, event):
        self.published.append((turn_id, event.text))

    def context(self, **settings):
        limits = ToolSettings(_env_file=None, **settings)
        return RunnerContext(limits, self.data, None, self, self, self, None, None)

    def commands(self, **settings):
        return CommandLauncher(self.context(**{"agent_tool_stop_seconds": 0.2, **settings}))

    def functions(self, **settings):
        return PythonLauncher(self.context(**settings))

    def write(self, name, source):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source))
        return path

    def lines(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def call(self, arguments="", run=None, **spec):
        """A permit and its run. Text is the input of a tool without parameters."""
        plain = isinstance(arguments, str)
        spec = {
            "name": "tool",
            "folder": self.folder,
            "parameters": None if plain else {"type": "object"},
            **spec,
        }
        tool = (PythonTool if "python" in spec else CommandTool)(description="A tool.", **spec)
        arguments = {"input": arguments} if plain else arguments
        launcher = tool.launcher
        claimed = Run(
            id=f"run-{uuid.uuid4().hex}",
            conversation_id="conversation",
            turn_id="turn",
            saga_id="saga",
            caller=Caller("customer-1", ("customer",)),
            name=tool.name,
            arguments=arguments,
            launcher=launcher,
            place=place_of(self.data),
            started_at=time.time(),
            idempotent=tool.idempotent,
        )
        return Permit(Effect.RUN, "tool", arguments, tool, launcher), replace(claimed, **(run or {}))

    def shell(self, script, arguments="", **spec):
        return self.call(arguments, command=["sh", "-c", script, "sh"], **spec)

    async def until(self, condition):
        async with asyncio.timeout(30):
            while not condition():
                await asyncio.sleep(0.01)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
