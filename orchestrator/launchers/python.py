"""Runs `python` tools in this process. Such a run ends with the process, and its outcome is then unknown."""

import asyncio
import copy
import logging
import re
import traceback
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic_core import to_json

from engines.loop.runs import Run, Whereabouts, Word
from engines.loop.values import Outcome
from engines.loop.verdicts import Permit
from engines.ports import Bus
from orchestrator.catalog.entries import Tool
from orchestrator.launchers.backend import LaunchRefused
from orchestrator.launchers.calling import call, in_thread, only_parameter
from orchestrator.launchers.importer import Importer
from orchestrator.launchers.place import place_of, tool_data_dir
from orchestrator.launchers.results import Results, plain_input
from orchestrator.launchers.secrets import Secrets
from orchestrator.launchers.tombstones import Tombstones
from orchestrator.settings.tools import ToolSettings
from orchestrator.tools import ToolError, ToolRun, running

log = logging.getLogger(__name__)

_PRIVATE_PACKAGE = re.compile(r"_catalog_[0-9a-f]{8}\.")
_MAY_GO_ON = "It may have done part of its work, or may still finish it."


@dataclass(frozen=True, slots=True)
class _Live:
    work: asyncio.Task[None]
    outcome: asyncio.Future[Outcome]
    """Settled by the first of the work, the time-out and `stop`."""


class PythonLauncher:
    def __init__(self, settings: ToolSettings, data_dir: Path, secrets: Secrets, bus: Bus) -> None:
        self._timeout = settings.agent_tool_timeout_seconds
        self._secrets = secrets
        self._place = place_of(data_dir)
        self._tool_data = tool_data_dir(data_dir)
        self._results = Results(secrets, settings.agent_tool_max_result_chars)
        self._spent = Tombstones(data_dir / "runs" / "python")
        self._importer = Importer()
        self._live: dict[str, _Live] = {}

    async def launch(self, permit: Permit, run: Run) -> Outcome | Whereabouts:
        if run.id not in self._live:
            tool = permit.entry
            if not isinstance(tool, Tool) or not tool.python or tool.folder is None:
                return Outcome(f'"{run.name}" is not a python tool from a catalog folder.', "launch_failed")
            if not self._claim(run):
                return Whereabouts.UNKNOWN
            self._begin(tool, permit, run)
        return await asyncio.shield(self._live[run.id].outcome)

    async def attach(self, run: Run) -> Outcome | Whereabouts:
        live = self._live.get(run.id)
        return await asyncio.shield(live.outcome) if live else Whereabouts.UNKNOWN

    async def stop(self, run: Run) -> None:
        self._spent.add(run.id)
        self._interrupt(run.id, Outcome(f"The tool was cancelled. {_MAY_GO_ON}", "cancelled"))

    async def answer(self, run: Run, word: Word, outcome: Outcome) -> None:
        """A function never asks."""

    async def release(self, run: Run) -> None:
        self._spent.add(run.id)
        if live := self._live.get(run.id):
            if live.outcome.done():
                del self._live[run.id]
            else:  # It keeps its time-out.
                live.outcome.add_done_callback(lambda _: self._live.pop(run.id, None))

    def _claim(self, run: Run) -> bool:
        """A run that must not repeat is spent as it begins; an idempotent one, when it is released."""
        if run.idempotent:
            return run.id not in self._spent
        return run.place == self._place and self._spent.add(run.id)

    def _begin(self, tool: Tool, permit: Permit, run: Run) -> None:
        loop = asyncio.get_running_loop()
        outcome: asyncio.Future[Outcome] = loop.create_future()
        self._live[run.id] = _Live(loop.create_task(self._work(tool, permit, run, outcome)), outcome)
        seconds = tool.timeout_seconds or self._timeout
        late = Outcome(f"The tool did not finish within {seconds:g} seconds. {_MAY_GO_ON}", "timeout")
        timer = loop.call_later(seconds, self._interrupt, run.id, late)
        outcome.add_done_callback(lambda _: timer.cancel())

    def _interrupt(self, run_id: str, outcome: Outcome) -> None:
        if (live := self._live.get(run_id)) and not live.outcome.done():
            live.outcome.set_result(outcome)
            live.work.cancel()

    async def _work(self, tool: Tool, permit: Permit, run: Run, outcome: asyncio.Future[Outcome]) -> None:
        try:
            result = await self._call(tool, permit, run)
        except Exception as error:  # Ours, not the tool's: the credential store, say.
            if not outcome.done():
                outcome.set_exception(error)
        else:
            if not outcome.done():
                outcome.set_result(result)

    async def _call(self, tool: Tool, permit: Permit, run: Run) -> Outcome:
        assert tool.folder is not None and tool.python is not None
        code = "launch_failed"
        try:
            credentials = await self._secrets.reveal(permit, run)
            target = self._importer.loaded(tool.folder, tool.python)
            if target is None:
                target = await in_thread(partial(self._importer.load, tool.folder, tool.python))
            if tool.parameters is None:
                arguments = {only_parameter(target): plain_input(run, permit.arguments["input"])}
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
        trace = await self._secrets.mask(run, "".join(traceback.format_exception(error)))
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
