"""Runs `python` tools in this process: a plain function in a thread, and an async one on its modules' loop.

A loop that is blocked past a call's time-out would stop every tool on it. New calls then go to a spare copy
of the folder's modules, which has loops of its own, since their clients and locks cannot change loops.
"""

import copy
import itertools
import logging
import time
from collections import defaultdict
from contextvars import Context
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from engines.loop.gate import Permit
from engines.loop.runs import Run
from engines.loop.values import Json, Outcome
from orchestrator.catalog.entries import Tool
from orchestrator.catalog.importer import Importer
from orchestrator.catalog.sharing import modules_used, with_neighbours
from orchestrator.catalog.threads import LoopBlocked, UserLoop, UserThreads, loop_for
from orchestrator.runners.contract import RunnerContext, tool_data_dir
from orchestrator.runners.in_process import InProcessLauncher
from orchestrator.runners.python import PythonTool
from orchestrator.runners.python.calling import Raised, Returned, Target, raised
from orchestrator.runners.results import input_text
from orchestrator.tools import ToolRun, running

log = logging.getLogger(__name__)

MAX_LEFT_BEHIND = 64
"""The threads that one tool's timed-out and cancelled calls may hold before its new calls are refused."""


@dataclass
class _Copy:
    """One import of the tools' modules."""

    importer: Importer = field(default_factory=Importer)
    targets: dict[tuple[Path, str], Target] = field(default_factory=dict)
    loops: dict[tuple[Path, str], UserLoop] = field(default_factory=dict)

    def load(self, folder: Path, reference: str) -> Target | Raised:
        try:
            target = self.targets[folder, reference] = Target(self.importer.load(folder, reference))
        except BaseException as error:
            return raised(error)
        self.loops.pop((folder, reference), None)  # An edit may have changed what it imports.
        return target

    def loaded(self, folder: Path, reference: str) -> Target | None:
        target = self.targets.get((folder, reference))
        return target if target and target.found is self.importer.loaded(folder, reference) else None


class PythonLauncher(InProcessLauncher):
    def __init__(self, context: RunnerContext) -> None:
        super().__init__(PythonTool.launcher, context)
        self._tool_data = tool_data_dir(context.data_dir)
        self._copies: defaultdict[int, _Copy] = defaultdict(_Copy)
        self._threads: defaultdict[str, UserThreads] = defaultdict(UserThreads)

    async def _call(self, tool: Tool, permit: Permit, run: Run) -> Outcome:
        if not isinstance(tool, PythonTool) or tool.folder is None:
            return Outcome(f'"{run.name}" is not a python tool from a catalog folder.', "launch_failed")
        due = time.monotonic() + self._seconds_for(tool)
        if (left := self._threads[tool.name].left_behind) >= MAX_LEFT_BEHIND:
            return _stuck(run, f"{left} of its timed-out or cancelled calls are still running")
        credentials = await self._credentials(permit, run)
        running.set(ToolRun(run.id, run.caller.subject, run.caller.roles, self._tool_data, credentials))
        # The stored arguments go to a compensation later, so the tool gets its own.
        given = input_text(tool, permit, run) if tool.parameters is None else copy.deepcopy(permit.arguments)
        return await self._call_in(0, tool, tool.folder, given, run, due)

    async def _call_in(
        self, number: int, tool: PythonTool, folder: Path, given: Json | str, run: Run, due: float
    ) -> Outcome:
        """Call the tool in this copy of its modules, or in the first after it whose loop is free."""
        modules, threads = self._copies[number], self._threads[tool.name]
        target: Target | Raised | None = modules.loaded(folder, tool.python)
        if target is None:
            # Outside the run, or a module could keep its first caller's identity for everyone.
            target = await threads.call(lambda: Context().run(modules.load, folder, tool.python))
        if isinstance(target, Raised):
            lead = f"Cannot start {tool.python}: " if target.trace else ""
            return await self._failure(run, "launch_failed", target, lead)
        result = (
            partial(target.call_async, given) if target.is_async else await threads.call(target.call, given)
        )
        if callable(result):
            loop = await self._loop_of(number, folder, tool.python, threads)
            try:
                result = await threads.call_on(loop, result, due)
            except LoopBlocked as error:
                # A call that has begun in a thread cannot move, and an installed module has no second copy.
                if target.is_async and modules.importer.is_in(folder, tool.python):
                    return await self._call_in(number + 1, tool, folder, given, run, due)
                return _stuck(run, str(error))
        if isinstance(result, Returned):
            return await self._results.success(run, result.text, is_string=result.is_string)
        return await self._failure(run, "tool_failed", result)

    async def _loop_of(self, number: int, folder: Path, reference: str, threads: UserThreads) -> UserLoop:
        loops = self._copies[number].loops
        if (loop := loops.get((folder, reference))) is None:
            names = await threads.call(self._shared_modules, folder, reference)
            loop = loops[folder, reference] = loop_for(
                f"{name}#{number}" if number else name for name in names
            )
            if number:
                log.warning("A blocked async tool holds the loop of %s, which uses a spare copy.", reference)
        return loop

    def _shared_modules(self, folder: Path, reference: str) -> set[str]:
        # Those of tools not yet called count too, since two loops cannot be joined later.
        entries = self._context.catalog.current.entries.values()
        others = {
            (each.folder, each.python.partition(":")[0]) for each in entries if isinstance(each, PythonTool)
        }
        return with_neighbours(modules_used(folder, reference), itertools.starmap(modules_used, others))

    async def _failure(self, run: Run, code: str, error: Raised, lead: str = "") -> Outcome:
        if error.trace:
            trace = await self._context.secrets.mask(run, error.trace)
            log.warning("Tool %s failed in run %s:\n%s", run.name, run.id, trace.rstrip())
        return await self._results.failure(run, code, lead + error.text)


def _stuck(run: Run, cause: str) -> Outcome:
    log.warning("Tool %s cannot be called: %s.", run.name, cause)
    return Outcome(f'"{run.name}" cannot be called for now: {cause}.', "tool_stuck")
