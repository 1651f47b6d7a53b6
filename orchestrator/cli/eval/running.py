"""Runs the cases. Each attempt has a sandbox of its own, so that none sees what another has done."""

import asyncio
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from engines.loop.values import Caller, Message, Outcome
from orchestrator.cli.eval.cases import Case, Place, Stub, Suite
from orchestrator.cli.eval.judging import Attempt, faults
from orchestrator.cli.eval.names import unknown_names
from orchestrator.cli.eval.reading import CaseFile
from orchestrator.errors import OrchestratorError
from orchestrator.settings.base import variables
from orchestrator.testing.opening import open_sandbox
from orchestrator.testing.sandbox import OUTAGES, Sandbox
from orchestrator.testing.stubs import REAL, Stubs
from orchestrator.testing.values import Call

STUBBED = "Done."
MAX_DECISIONS = 50
MAX_ERRORS_IN_A_ROW = 3


@dataclass
class Result:
    case: Case
    line: int
    repeats: int
    pass_rate: float
    attempts: list[Attempt] = field(default_factory=list)

    @property
    def passes(self) -> int:
        return sum(each.passed for each in self.attempts)

    @property
    def verdict(self) -> str:
        if any(each.error for each in self.attempts):
            return "error"
        if len(self.attempts) < self.repeats:
            return "not run"
        return "passed" if self.passes / self.repeats >= self.pass_rate else "failed"


async def check(file: CaseFile) -> None:
    """Refuse a file that does not fit its catalog, before any model call is paid for."""
    async with open_sandbox(file.catalog, real_model=True) as sandbox:
        sandbox.require_whole_catalog()
        file.refuse([*unknown_names(file.suite, sandbox), *_only_stubs(file.suite, sandbox)])


async def run_all(
    file: CaseFile, results: Sequence[Result], concurrency: int, on_attempt: Callable[[Result], None]
) -> None:
    pending = (result for result in results for _ in range(result.repeats))
    errors_in_a_row, given_up = 0, False

    async def work() -> None:
        nonlocal errors_in_a_row, given_up
        while not given_up and (result := next(pending, None)):
            attempt = await _attempt(file, result.case)
            errors_in_a_row = errors_in_a_row + 1 if attempt.error else 0
            given_up |= errors_in_a_row >= MAX_ERRORS_IN_A_ROW
            result.attempts.append(attempt)
            on_attempt(result)

    async with asyncio.TaskGroup() as workers:
        for _ in range(concurrency):
            workers.create_task(work())


async def _attempt(file: CaseFile, case: Case) -> Attempt:
    attempt, began = Attempt(), time.monotonic()
    try:
        async with open_sandbox(file.catalog, real_model=True) as sandbox:
            sandbox.require_servers()
            await _converse(sandbox, file.suite, case, attempt)
            attempt.runs = await sandbox.runs()
            attempt.error = await sandbox.graph_model_failure()
    except OrchestratorError as error:
        attempt.error = str(error)
    for turn in attempt.turns:
        if turn.error and turn.error.startswith(OUTAGES):
            attempt.error = turn.error
    if not attempt.error:
        attempt.faults += faults(case.expect, attempt)
    attempt.seconds = time.monotonic() - began
    return attempt


async def _converse(sandbox: Sandbox, suite: Suite, case: Case, attempt: Attempt) -> None:
    who, decision = suite.caller_of(case), case.decision or suite.decision
    caller, decided = Caller(who.subject, tuple(who.roles)), 0
    _add_stubs(sandbox.stubs, suite, case)
    for provider, variable in (suite.accounts | case.accounts).items():
        await sandbox.link(provider, variables()[variable], caller)
    # Up to the assistant's last message, the conversation is given. The rest is sent, one turn each.
    given = max((at + 1 for at, each in enumerate(case.messages) if each.role == "assistant"), default=0)
    history = [Message(each.role, each.content) for each in case.messages[:given]]
    for message in case.messages[given:]:
        attempt.turns.append(
            await sandbox.say(message.content, caller, "eval", suite.agent_of(case), history)
        )
        history = []
        while decision in ("approve", "deny") and not attempt.turns[-1].error:
            if not (waits := [each for each in await sandbox.open_waits() if each.kind == "approval"]):
                break
            if (decided := decided + 1) > MAX_DECISIONS:
                attempt.faults.append(f"It asked for more than {MAX_DECISIONS} approvals.")
                return
            attempt.turns.append(await sandbox.decide(waits[0].id, decision == "approve"))
        if attempt.turns[-1].error:
            return


def _add_stubs(stubs: Stubs, suite: Suite, case: Case) -> None:
    answer = partial(_answer, [*case.stubs, *suite.stubs], stubs.agents)
    stubs.add("*", answer)
    # A case's own list replaces the file's, so that `real: []` runs nothing.
    chooser = case if "real" in case.model_fields_set else suite
    for part in (suite, case):
        for name in part.real if part is chooser else ():
            stubs.add(name, REAL)
        for name in (name for stub in part.stubs for name in stub.name):
            stubs.add(name, answer)


def _answer(stubs: list[Stub], agents: Mapping[str, str], call: Call) -> object:
    for stub in stubs:
        if any(stub.fits(name, call.arguments) for name in (call.name, agents.get(call.name, call.name))):
            return Outcome(stub.error, "tool_failed") if stub.error else stub.result
    return STUBBED


def _only_stubs(suite: Suite, sandbox: Sandbox) -> Iterator[tuple[Place, str]]:
    """The cases that address a stubbed agent, and so would test nothing but the stub."""
    launchable = sandbox.launchable()
    for index, case in enumerate(suite.cases):
        stubs = Stubs(sandbox.recording.mistakes.append)
        _add_stubs(stubs, suite, case)
        if (agent := suite.agent_of(case)) in launchable and stubs.of(agent):
            cause = (
                f'the agent "{agent}" is code of your own, which runs only if `real` names it. Add it there.'
            )
            yield ("cases", index, "agent") if case.agent else ("agent",), cause
