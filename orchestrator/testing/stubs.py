"""Stubs, which answer in place of a launcher. They stand behind the gate, so they serve every kind of run."""

import asyncio
import copy
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from engines.loop.gate import GateRequest, Link, LinksNeeded, Permit, Refusal
from engines.loop.runs import AgentRequest, Run, RunState
from engines.loop.values import Outcome
from engines.ports import SuspendingLauncher
from orchestrator.gate.gate import Preflight
from orchestrator.runners.contract import RunFiles
from orchestrator.runners.python.calling import returned
from orchestrator.testing.values import Call
from orchestrator.tools import ToolError

REAL = object()
"""The result that exempts a name from an earlier, wider stub."""


@dataclass(frozen=True)
class Stub:
    pattern: str
    result: object
    linked: bool


class Stubs:
    files: RunFiles

    def __init__(self, report: Callable[[BaseException], None]) -> None:
        self._report = report
        self._stubs: list[Stub] = []
        self.agents: Mapping[str, str] = {}
        """The agent behind each tool that has one. A stub of that agent covers the tool."""

    def add(self, pattern: str, result: object, *, linked: bool = True) -> None:
        self._stubs.append(Stub(pattern, result, linked))

    def of(self, name: str) -> Stub | None:
        """The latest stub that covers the name."""
        names = name, self.agents.get(name, name)
        covering = (each for each in self._stubs[::-1] for one in names if fnmatchcase(one, each.pattern))
        stub = next(covering, None)
        return None if stub is None or stub.result is REAL else stub

    async def answer(self, stub: Stub, run: Run) -> Outcome:
        result = stub.result
        try:
            if callable(result):
                result = await asyncio.to_thread(result, Call(run.name, **copy.deepcopy(run.arguments)))
                result = await result if inspect.isawaitable(result) else result
        except ToolError as error:
            result = error
        except asyncio.CancelledError:
            raise
        except BaseException as mistake:  # `pytest.fail` raises no `Exception`.
            self._report(mistake)
            return Outcome("The test's stub failed.", "tool_failed")
        if isinstance(result, Outcome):
            return result
        if isinstance(result, Exception):
            return Outcome(str(result), "tool_failed")
        given = returned(result)
        return Outcome(
            given.text, files=tuple([await self.files.add_output(run, each) for each in given.files])
        )


@dataclass(frozen=True)
class StubbedPreflight:
    """A stub takes no credential, so its accounts count as linked. The rest of the gate is as it was."""

    real: Preflight
    stubs: Stubs

    async def check(
        self, request: GateRequest, /, providers: tuple[str, ...]
    ) -> tuple[Link, ...] | LinksNeeded | Refusal:
        stub = self.stubs.of(request.call.name)
        return () if stub and stub.linked else await self.real.check(request, providers)


class StubbedLauncher:
    def __init__(self, real: SuspendingLauncher, stubs: Stubs, launched: dict[str, str]) -> None:
        """Each run is added to `launched` as it starts."""
        self._real = real
        self._stubs = stubs
        self._launched = launched
        self._answers: dict[str, asyncio.Task[Outcome]] = {}

    async def launch(self, permit: Permit, run: Run) -> Outcome | RunState:
        self._launched[run.id] = run.name
        if (stub := self._stubs.of(run.name)) is None:
            return await self._real.launch(permit, run)
        if run.id not in self._answers:
            self._answers[run.id] = asyncio.create_task(self._stubs.answer(stub, run))
        return await self.attach(run)

    async def attach(self, run: Run) -> Outcome | RunState:
        if answer := self._answers.get(run.id):
            await asyncio.wait([answer])
            return RunState.UNKNOWN if answer.cancelled() else answer.result()
        return await self._real.attach(run) if self._is_real(run) else RunState.NOT_STARTED

    async def stop(self, run: Run) -> None:
        if answer := self._answers.get(run.id):
            answer.cancel()
        elif self._is_real(run):
            await self._real.stop(run)

    async def answer(self, run: Run, request: AgentRequest, outcome: Outcome) -> None:
        await self._real.answer(run, request, outcome)

    async def suspend(self, run: Run) -> None:
        await self._real.suspend(run)

    async def release(self, run: Run) -> None:
        if self._is_real(run):
            await self._real.release(run)

    def _is_real(self, run: Run) -> bool:
        return run.id in self._launched and run.id not in self._answers
