"""Gives each launch of a remote agent a `Call`. The SDK is imported for the first, in a thread."""

import asyncio
import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

from engines.loop.gate import Permit
from engines.loop.runs import OUTCOME_UNKNOWN, Run, RunState
from engines.loop.values import Json, Outcome
from orchestrator.catalog.entries import Agent, Tool
from orchestrator.catalog.snapshot import agent_behind
from orchestrator.masking import Masker
from orchestrator.runners.a2a import A2aAgent, is_installed
from orchestrator.runners.contract import Grant, LaunchRefused, RunnerContext, Secrets
from orchestrator.runners.headers import VariableError, Variables
from orchestrator.runners.resumable import ResumableLauncher
from orchestrator.runners.saved_run import SavedRun
from orchestrator.wording import missing_extra

if TYPE_CHECKING:
    from orchestrator.runners.a2a.call import Call

RUN_SECONDS = 3600
"""How long a remote agent may work without a question, unless its manifest has `timeoutSeconds`."""


class A2aLauncher(ResumableLauncher[Agent | Tool]):
    saves_first = True

    def __init__(self, context: RunnerContext) -> None:
        super().__init__(A2aAgent.launcher, context)
        self._variables = Variables()
        self._is_loaded = False

    async def _run(self, tool: Agent | Tool, permit: Permit, run: Run, saved: SavedRun) -> Outcome | RunState:
        try:
            return await (await self._call_for(tool, permit, run, saved.state)).make(permit.goal, saved)
        except LaunchRefused as refusal:
            if saved.state is None or refusal.outcome.code != "launch_failed":
                raise
            raise LaunchRefused(f"Its task can no longer be followed. {refusal}", OUTCOME_UNKNOWN) from None

    async def _cancel(self, tool: Agent | Tool, permit: Grant, run: Run, state: Json) -> Outcome | None:
        return await (await self._call_for(tool, permit, run, state)).cancel()

    def _seconds_for(self, tool: Agent | Tool) -> float:
        agent = agent_behind(self._context.catalog.current, tool)
        return tool.timeout_seconds or (agent and agent.timeout_seconds) or RUN_SECONDS

    async def _call_for(self, tool: Agent | Tool, permit: Grant, run: Run, state: Json | None) -> "Call":
        agent = agent_behind(self._context.catalog.current, tool)
        # Another server must get neither the task's id nor the answer to its question.
        if not isinstance(agent, A2aAgent) or (state and state["url"] != agent.a2a.url):
            raise LaunchRefused(f'The catalog no longer has the server of "{run.name}".')
        if not self._is_loaded:
            if not is_installed():
                raise LaunchRefused(missing_extra("a2a"))
            await asyncio.to_thread(importlib.import_module, "orchestrator.runners.a2a.call")
            self._is_loaded = True
        from orchestrator.runners.a2a.call import Call

        async def headers() -> dict[str, str]:
            credentials = await self._context.secrets.reveal(permit, run)
            try:
                return self._variables.headers(agent.a2a.headers, credentials)
            except VariableError as error:
                raise LaunchRefused(f'The agent "{agent.name}" cannot be called: {error}.') from None

        secrets = _WithOwnSecrets(self._context.secrets, self._variables.mask)
        return Call(self._context, secrets, agent, run, headers, state)


@dataclass(frozen=True, slots=True)
class _WithOwnSecrets:
    """Masks the service's own variables too, which the remote agent is sent and may repeat."""

    callers: Secrets
    own: Masker

    async def reveal(self, permit: Grant, run: Run) -> dict[str, str]:
        return await self.callers.reveal(permit, run)

    async def refresh(self, run: Run) -> None:
        await self.callers.refresh(run)

    async def mask(self, run: Run, text: str) -> str:
        return await self.callers.mask(run, self.own(text))

    async def mask_piece(self, run: Run, text: str) -> tuple[str, str]:
        ready, held = await self.callers.mask_piece(run, self.own(text))
        at = min(len(ready), self.own.unfinished_at(masked := ready + held))
        return masked[:at], masked[at:]
