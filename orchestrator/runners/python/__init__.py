"""The `python` runner: a function or LangChain tool, called in this process."""

import shlex
from collections.abc import Iterable

from engines.ports import Launcher
from orchestrator.catalog.entries import Text, Tool
from orchestrator.catalog.programs import validate_python
from orchestrator.runners.contract import Runner, RunnerContext


class PythonTool(Tool, Runner):
    selected_by = ("python",)
    launcher = "python"
    standalone = True
    python: Text

    def validate_spec(self) -> Iterable[str]:
        return validate_python(self.python, self.folder) if self.folder else ()

    @property
    def program(self) -> str:
        return shlex.join([self.python, *self.args])

    @classmethod
    def build_launcher(cls, context: RunnerContext) -> Launcher:
        from orchestrator.runners.python.launcher import PythonLauncher

        return PythonLauncher(context)
