"""Runs `python` tools in this process."""

import asyncio
import copy
import logging
import re
import traceback
from functools import partial

from pydantic_core import to_json

from engines.loop.gate import Permit
from engines.loop.runs import Run
from engines.loop.values import Outcome
from orchestrator.catalog.entries import Tool
from orchestrator.catalog.importer import Importer
from orchestrator.runners.contract import LaunchRefused, RunnerContext, tool_data_dir
from orchestrator.runners.in_process import InProcessLauncher
from orchestrator.runners.python import PythonTool
from orchestrator.runners.python.calling import call, in_thread, only_parameter
from orchestrator.runners.results import input_text
from orchestrator.tools import ToolError, ToolRun, running

log = logging.getLogger(__name__)

_PRIVATE_PACKAGE = re.compile(r"_catalog_[0-9a-f]{8}\.")


class PythonLauncher(InProcessLauncher):
    def __init__(self, context: RunnerContext) -> None:
        super().__init__(PythonTool.launcher, context)
        self._tool_data = tool_data_dir(context.data_dir)
        self._importer = Importer()

    async def _call(self, tool: Tool, permit: Permit, run: Run) -> Outcome:
        if not isinstance(tool, PythonTool) or tool.folder is None:
            return Outcome(f'"{run.name}" is not a python tool from a catalog folder.', "launch_failed")
        code = "launch_failed"
        try:
            credentials = await self._context.secrets.reveal(permit, run)
            target = self._importer.loaded(tool.folder, tool.python)
            if target is None:
                target = await in_thread(partial(self._importer.load, tool.folder, tool.python))
            if tool.parameters is None:
                arguments = {only_parameter(target): input_text(tool, permit, run)}
            else:  # The stored arguments go to a compensation later, so the tool gets its own.
                arguments = copy.deepcopy(permit.arguments)
            running.set(ToolRun(run.id, run.caller.subject, run.caller.roles, self._tool_data, credentials))
            code = "tool_failed"
            value = await call(target, arguments)
        except (ToolError, LaunchRefused) as error:
            return await self._results.failure(run, code, str(error))
        except BaseException as error:  # Even SystemExit: out of a task, it would end the service.
            task = asyncio.current_task()
            if isinstance(error, GeneratorExit) or (task and task.cancelling()):
                raise
            return await self._failure(run, code, tool.python, error)
        return await self._results.success(run, _as_text(value), is_string=isinstance(value, str))

    async def _failure(self, run: Run, code: str, reference: str, error: BaseException) -> Outcome:
        trace = await self._context.secrets.mask(run, "".join(traceback.format_exception(error)))
        log.warning("Tool %s failed in run %s:\n%s", run.name, run.id, trace.rstrip())
        cause = _PRIVATE_PACKAGE.sub("", "".join(traceback.format_exception_only(error))).strip()
        text = cause if code == "tool_failed" else f"Cannot start {reference}: {cause}"
        return await self._results.failure(run, code, text)


def _as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    try:
        return to_json(value, fallback=str).decode()
    except ValueError:  # The work is done, so a result that is not JSON must not make it a failure.
        return repr(value)
