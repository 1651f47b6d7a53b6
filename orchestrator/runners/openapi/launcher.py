"""Calls an operation. The call ends with this process, and its outcome is then unknown."""

from engines.loop.gate import Permit
from engines.loop.runs import OUTCOME_UNKNOWN, Run
from engines.loop.values import Outcome
from orchestrator.catalog.entries import Tool
from orchestrator.files import File
from orchestrator.runners.contract import RunnerContext
from orchestrator.runners.headers import Variables
from orchestrator.runners.in_process import InProcessLauncher
from orchestrator.runners.openapi import OpenApiTool
from orchestrator.runners.tool_set import arguments_of


class OpenApiLauncher(InProcessLauncher):
    def __init__(self, context: RunnerContext) -> None:
        super().__init__(OpenApiTool.launcher, context)
        self._variables = Variables()
        self._writing: set[str] = set()
        """The runs under way whose method is not a safe one."""

    async def _call(self, tool: Tool, permit: Permit, run: Run) -> Outcome:
        # Here, so that a service with no such tool does not import aiohttp for it.
        from orchestrator.runners.openapi.calling import call

        assert isinstance(tool, OpenApiTool)

        async def headers() -> dict[str, str]:
            return self._variables.headers(tool.server.headers, await self._credentials(permit, run))

        max_bytes = self._context.settings.agent_tool_max_output_bytes
        if not tool.endpoint.is_safe:
            self._writing.add(run.id)
        try:
            code, text = await call(tool, arguments_of(tool, permit), run, headers, max_bytes)
        finally:
            self._writing.discard(run.id)
        if isinstance(text, File):
            file = File(self._variables.mask(text.name), text.content, text.media_type)
            return await self._results.success(run, "", is_string=False, files=[file])
        if code:
            return await self._results.failure(run, code, self._variables.mask(text))
        return await self._results.success(run, self._variables.mask(text), is_string=False)

    def _interrupt(self, run_id: str, outcome: Outcome) -> None:
        if outcome.code == "timeout" and run_id in self._writing:
            outcome = Outcome(outcome.text, OUTCOME_UNKNOWN)
        super()._interrupt(run_id, outcome)
