"""Calls a server's tool. The call ends with this process, and its outcome is then unknown."""

import asyncio

from engines.loop.gate import Permit, expiry_code
from engines.loop.runs import OUTCOME_UNKNOWN, Run
from engines.loop.values import Outcome
from orchestrator.catalog.entries import Tool
from orchestrator.runners.contract import LaunchRefused, RunnerContext
from orchestrator.runners.in_process import InProcessLauncher
from orchestrator.runners.mcp import McpTool, errors
from orchestrator.runners.mcp.source import UNAVAILABLE, McpCatalog
from orchestrator.runners.tool_set import arguments_of

_PAUSES = (0.5, 1, 2, 4)
"""The pauses before each repeat of an idempotent call that was cut off, in which its server can restart."""


class McpLauncher(InProcessLauncher):
    def __init__(self, context: RunnerContext) -> None:
        super().__init__(McpTool.launcher, context)
        assert isinstance(context.catalog, McpCatalog)
        self._source, self._connector = context.catalog, context.catalog.connector

    async def _call(self, tool: Tool, permit: Permit, run: Run) -> Outcome:
        assert isinstance(tool, McpTool)
        mask = self._connector.variables.mask
        try:
            text, failed = await self._with_repeats(tool, permit, run)
        except errors.McpError as error:
            code, text = _explained(error, tool.server.name, run)
            return await self._results.failure(run, code, mask(text))
        if failed:
            return await self._results.failure(run, "tool_failed", mask(text))
        return await self._results.success(run, mask(text), is_string=False)

    async def _with_repeats(self, tool: McpTool, permit: Permit, run: Run) -> tuple[str, bool]:
        try:
            return await self._attempt(tool, permit, run)
        except errors.ConnectionLost as first:
            asked = first.retry_after
            for pause in _PAUSES if run.idempotent else ():
                await asyncio.sleep(max(pause, asked or 0))
                # Whatever stops a repeat, the first attempt may still have taken effect.
                try:
                    return await self._attempt(tool, permit, run)
                except (errors.ConnectionLost, errors.Unreachable, LaunchRefused) as error:
                    asked = getattr(error, "retry_after", None)
            raise

    async def _attempt(self, tool: McpTool, permit: Permit, run: Run) -> tuple[str, bool]:
        server = tool.server
        arguments = arguments_of(tool, permit)
        # A caller's credential gets a connection that serves this call and no other.
        if not server.identity_providers and (shared := self._source.connection_to(server)):
            try:
                return await shared.call(tool.remote_name, arguments)
            except errors.RateLimited:
                raise
            except errors.Unreachable:
                pass  # It had no effect, and a new session may fare better.
        auth = self._connector.variables.for_call(server, await self._credentials(permit, run))
        async with self._connector.connect(server, auth) as connection:
            return await connection.call(tool.remote_name, arguments)


def _explained(error: errors.McpError, server: str, run: Run) -> tuple[str, str]:
    match error:
        case errors.Unauthorized() if len(run.links) == 1:
            # This code makes the turn ask for a new link.
            provider = run.links[0].provider
            return expiry_code(provider), f"The server refused the {provider} account."
        case errors.Misconfigured():
            return "launch_failed", f'The server "{server}" cannot be called: {error}.'
        case errors.Unreachable():
            return UNAVAILABLE, f'The server "{server}" did not take the call, so nothing ran: {error}.'
        case errors.ConnectionLost():
            return OUTCOME_UNKNOWN, f'The call to "{server}" may or may not have taken effect: {error}.'
        case errors.ResponseTooLarge():
            return "output_too_large", f'The server "{server}" took the call, but {error}.'
    return "tool_failed", str(error)
