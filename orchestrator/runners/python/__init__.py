"""The `python` runner: a function or LangChain tool, called in this process."""

import shlex
from collections.abc import Iterable
from typing import Self

from engines.ports import Launcher
from orchestrator.catalog.entries import Text, Tool
from orchestrator.catalog.programs import validate_target
from orchestrator.catalog.sources import Sources
from orchestrator.runners.contract import Runner, RunnerContext


class PythonTool(Tool, Runner):
    selected_by = ("python",)
    launcher = "python"
    standalone = True
    python: Text

    def validate_spec(self) -> Iterable[str]:
        return validate_target(self.python)

    def resolve(self, sources: Sources) -> Self:
        sources.find(self.python)
        return self

    @property
    def code(self) -> str:
        return self.python

    @property
    def program(self) -> str:
        return shlex.join([self.python, *self.args])

    @classmethod
    def build_launcher(cls, context: RunnerContext) -> Launcher:
        from orchestrator.runners.python.launcher import PythonLauncher

        return PythonLauncher(context)
