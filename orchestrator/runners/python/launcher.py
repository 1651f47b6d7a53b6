"""Runs `python` tools in this process: a plain function in a thread, and an async one on its modules' loop.

A loop that is blocked past a call's time-out would stop every tool on it. New calls then go to a spare copy
of the folder's modules, which has loops of its own, since their clients and locks cannot change loops.
"""

import copy
import logging
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

from bridge.continuation import prefix_marker, strip_markers
from engines.loop.failures import without_addresses
from engines.loop.gate import Permit
from engines.loop.runs import Run
from engines.loop.values import Json, Outcome
from orchestrator.catalog.code import CodeError, UserCode
from orchestrator.catalog.entries import Tool
from orchestrator.catalog.threads import LoopBlocked, UserThreads
from orchestrator.runners.contract import RunnerContext
from orchestrator.runners.current_run import as_current_run
from orchestrator.runners.in_process import InProcessLauncher
from orchestrator.runners.python import PythonTool
from orchestrator.runners.python.calling import Raised, Returned, Target
from orchestrator.runners.results import input_text
from orchestrator.runners.tool_set import arguments_of

log = logging.getLogger(__name__)

MAX_LEFT_BEHIND = 64
"""The threads that one tool's timed-out and cancelled calls may hold before its new calls are refused."""


class PythonLauncher(InProcessLauncher):
    def __init__(self, context: RunnerContext) -> None:
        super().__init__(PythonTool.launcher, context)
        self._code = UserCode(context.catalog)
        self._threads: defaultdict[str, UserThreads] = defaultdict(UserThreads)

    async def _call(self, tool: Tool, permit: Permit, run: Run) -> Outcome:
        if not isinstance(tool, PythonTool) or tool.folder is None:
            return Outcome(f'"{run.name}" is not a python tool from a catalog folder.', "launch_failed")
        due = time.monotonic() + self._seconds_for(tool)
        if (left := self._threads[tool.name].left_behind) >= MAX_LEFT_BEHIND:
            return _stuck(run, f"{left} of its timed-out or cancelled calls are still running")
        given = _given(tool, permit, run)
        async with as_current_run(self._context, run, await self._credentials(permit, run)):
            return await self._call_in(0, tool, tool.folder, given, run, due)

    async def _call_in(
        self, number: int, tool: PythonTool, folder: Path, given: Json | str, run: Run, due: float
    ) -> Outcome:
        """Call the tool in this copy of its modules, or in the first after it whose loop is free."""
        threads = self._threads[tool.name]
        try:
            target = await self._code.load(folder, tool.python, Target, threads, number)
        except CodeError as error:
            lead = f"Cannot start {tool.python}: " if error.trace else ""
            return await self._failure(run, "launch_failed", Raised(str(error), error.trace), lead)
        call = given, "parameters" in tool.derived
        result = (
            partial(target.call_async, *call) if target.is_async else await threads.call(target.call, *call)
        )
        if callable(result):
            loop = await self._code.loop_of(folder, tool.python, threads, number)
            try:
                result = await threads.call_on(loop, result, due)
            except LoopBlocked as error:
                # A call that has begun in a thread cannot move, and an installed module has no second copy.
                if target.is_async and self._code.has_copies(folder, tool.python):
                    return await self._call_in(number + 1, tool, folder, given, run, due)
                return _stuck(run, str(error))
        if isinstance(result, Returned):
            return await self._results.success(
                run, result.text, is_string=result.is_string, files=result.files
            )
        return await self._failure(run, result.code, result)

    async def _failure(self, run: Run, code: str, error: Raised, lead: str = "") -> Outcome:
        if error.trace:
            trace = await self._context.secrets.mask(run, error.trace)
            log.warning("Tool %s failed in run %s:\n%s", run.name, run.id, trace.rstrip())
        text = without_addresses(error.text) if error.trace else error.text
        return await self._results.failure(run, code, lead + text)


def _given(tool: Tool, permit: Permit, run: Run) -> Json | str:
    if tool.parameters is None or permit.plain:
        return input_text(tool, permit, run)
    # The stored values go to a compensation later, so the tool gets its own.
    given = copy.deepcopy(arguments_of(tool, permit))
    if tool.text_argument and isinstance(text := given.get(tool.text_argument), str):
        given[tool.text_argument] = prefix_marker(run.continuation, strip_markers(text))
    return given


def _stuck(run: Run, cause: str) -> Outcome:
    log.warning("Tool %s cannot be called: %s.", run.name, cause)
    return Outcome(f'"{run.name}" cannot be called for now: {cause}.', "tool_stuck")
