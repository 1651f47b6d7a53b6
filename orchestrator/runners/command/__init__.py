"""The `command` runner: a program, started as a detached process."""

import shlex
from collections.abc import Iterable

from engines.ports import Launcher
from orchestrator.catalog.entries import Scalar, Tool
from orchestrator.catalog.programs import validate_command
from orchestrator.runners.contract import Runner, RunnerContext


class CommandTool(Tool, Runner):
    selected_by = ("command",)
    launcher = "command"
    in_process = False
    standalone = True
    takes_instance_key = True
    command: tuple[Scalar, ...] = ()

    def validate_spec(self) -> Iterable[str]:
        return validate_command(self.command, self.folder, self.env) if self.folder else ()

    @property
    def program(self) -> str:
        return shlex.join(self.command + self.args)

    @classmethod
    def build_launcher(cls, context: RunnerContext) -> Launcher:
        from orchestrator.runners.command.launcher import CommandLauncher

        launcher = CommandLauncher(context)
        context.repeat("leftovers", launcher.remove_leftovers, 30)
        return launcher
