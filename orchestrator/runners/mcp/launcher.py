"""Calls a server's tool. A call outlives this process while it is a task, or awaits its next round."""

import asyncio
import itertools
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from engines.loop.gate import Permit, expiry_code
from engines.loop.runs import OUTCOME_UNKNOWN, Run, RunState
from engines.loop.values import Json, Outcome
from orchestrator.files import File
from orchestrator.runners.contract import Grant, LaunchRefused, RunnerContext
from orchestrator.runners.current_run import ProgressReporter
from orchestrator.runners.mcp import McpTool, errors, tasks
from orchestrator.runners.mcp.call import Call
from orchestrator.runners.mcp.content import Content, read_result
from orchestrator.runners.mcp.questions import CallState, Questions, Suspended
from orchestrator.runners.mcp.source import UNAVAILABLE, McpCatalog
from orchestrator.runners.results import MAX_FILES
from orchestrator.runners.resumable import CANCEL_SECONDS, ResumableLauncher
from orchestrator.runners.saved_run import SavedRun
from orchestrator.runners.tool_set import arguments_of

if TYPE_CHECKING:
    from orchestrator.runners.mcp.connection import Connection

log = logging.getLogger(__name__)

_PAUSES = (0.5, 1, 2, 4)
"""The pauses before each repeat of an idempotent call that was cut off, in which its server can restart."""
_CHANGED = "Its server's manifest has changed since the call began, so the call cannot go on."
_PIN_IT = (
    "%s asks in the middle of its call, which MCP forbids since 2026, so its first call in each process "
    "has to start again. Give its McpServer `protocolVersion: 2025-11-25`."
)


class McpLauncher(ResumableLauncher[McpTool]):
    def __init__(self, context: RunnerContext) -> None:
        super().__init__(McpTool.launcher, context)
        assert isinstance(context.catalog, McpCatalog)
        self._source, self._connector = context.catalog, context.catalog.connector
        self._mask = self._connector.variables.mask
        self._need_sessions: set[str] = set()
        """The digests of the tools that have been seen to ask in the middle of a call."""

    async def _run(self, tool: McpTool, permit: Permit, run: Run, saved: SavedRun) -> Outcome | RunState:
        async def mask(text: str) -> str:
            return await self._context.secrets.mask(run, self._mask(text))

        def report(line: str) -> None:
            progress.run = saved.run
            progress.report(self._mask(line))

        async with ProgressReporter(self._context, run) as progress:
            call = Call(tool, arguments_of(tool, permit), saved, Questions(tool, saved, mask), report)
            call.state.needs_session |= saved.state is None and tool.digest in self._need_sessions
            if call.state.digest != tool.digest:
                return Outcome(_CHANGED, OUTCOME_UNKNOWN if call.task_id else "launch_failed")
            try:
                content = await self._with_repeats(call, permit, run)
            except Suspended:
                return RunState.ELSEWHERE
            except errors.McpError as error:
                code, text = _explained(_midway(error, call), tool, run)
                return await self._results.failure(run, code, self._mask(_noted(text, call.note)))
        return await self._outcome(run, content, call.note)

    async def _cancel(self, tool: McpTool, permit: Grant, run: Run, state: Json) -> Outcome | None:
        known = CallState(**state)
        if not known.task_id or known.digest != tool.digest:
            return None
        result = None
        try:
            if shared := self._shared(tool, known):
                result = await tasks.cancel(shared, known.task_id)
            elif tool.server.url:  # A new process would not have the task.
                async with self._own(tool, known, permit, run) as connection:
                    result = await tasks.cancel(connection, known.task_id)
        except errors.McpError as error:
            raise LaunchRefused(f"The server failed with {type(error).__name__}.") from None
        if result is None or (content := read_result(result, {})).is_error:
            return None
        return await self._outcome(run, content, "")

    async def _outcome(self, run: Run, content: Content, note: str) -> Outcome:
        text = self._mask(_noted(content.text, note))
        files = [self._masked_file(file) for file in content.files[: MAX_FILES + 1]]
        outcome = await self._results.success(run, text, is_string=False, files=files)
        # A failure keeps its files, since a screenshot may be what explains it.
        return replace(outcome, code="tool_failed") if content.is_error else outcome

    def _masked_file(self, file: File) -> File:
        """Hide the service's keys in a file that is text. `Results` hides the caller's."""
        content: str | bytes = file.content
        with suppress(UnicodeDecodeError):
            content = self._mask(file.content.decode())
        return File(self._mask(file.name), content, file.media_type)

    async def _with_repeats(self, call: Call, permit: Permit, run: Run) -> Content:
        try:
            return await self._following(call, permit, run)
        except errors.ConnectionLost as first:
            asked = first.retry_after
            for pause in _PAUSES if run.idempotent and not call.task_id else ():
                await asyncio.sleep(max(pause, asked or 0))
                # Whatever stops a repeat, the first attempt may still have taken effect.
                try:
                    return await self._following(call, permit, run)
                except (errors.ConnectionLost, errors.Unreachable, LaunchRefused) as error:
                    asked = getattr(error, "retry_after", None)
            raise

    async def _following(self, call: Call, permit: Permit, run: Run) -> Content:
        """Make one attempt. Once that has begun a task, look for the task until the call's time is up."""
        pauses = itertools.chain(_PAUSES, itertools.repeat(_PAUSES[-1]))
        while True:
            try:
                return await self._attempt(call, permit, run)
            except errors.NeedsSession as error:
                log.warning(_PIN_IT, call.tool.name)
                self._need_sessions.add(call.tool.digest)
                call.state.needs_session = True
                call.restart(str(error))
            except (errors.ConnectionLost, errors.Unreachable) as error:
                if not call.task_id:
                    raise
                if isinstance(error, errors.SessionForgotten):
                    call.state.session_id = call.state.handshake = None
                await asyncio.sleep(max(next(pauses), error.retry_after or 0))
            except (errors.McpError, LaunchRefused) as error:
                if not call.task_id:
                    raise
                with suppress(LaunchRefused, TimeoutError):
                    async with asyncio.timeout(CANCEL_SECONDS):
                        await self._cancel(call.tool, permit, run, asdict(call.state))
                raise errors.ConnectionLost(f"its task could not be followed: {error}".rstrip(".")) from None

    async def _attempt(self, call: Call, permit: Permit, run: Run) -> Content:
        server, accounts = call.tool.server, self._source.accounts
        if not (server.is_linked and accounts):
            return await self._send(call, permit, run)
        if call.tool.connects:
            return Content(await accounts.connect(run, server))
        return await accounts.call(run, server, lambda: self._send(call, permit, run))

    async def _send(self, call: Call, permit: Permit, run: Run) -> Content:
        if shared := self._shared(call.tool, call.state):
            try:
                return await call.finish(shared)
            except errors.RateLimited:
                raise
            except errors.Unreachable:
                pass  # It had no effect, and a new session may fare better.
        async with self._own(call.tool, call.state, permit, run) as connection:
            return await call.finish(connection)

    def _shared(self, tool: McpTool, state: CallState) -> "Connection | None":
        # A caller's credential gets a connection that serves this call and no other. So does a task in an
        # HTTP session, since whoever joins that session later could get the answers to its other calls.
        if tool.server.identity_providers or state.session_id or state.needs_session:
            return None
        shared = self._source.connection_to(tool.server)
        return None if shared and shared.session.id and tool.needs_task else shared

    @asynccontextmanager
    async def _own(
        self, tool: McpTool, state: CallState, permit: Grant, run: Run
    ) -> AsyncIterator["Connection"]:
        auth = self._connector.variables.for_call(tool.server, await self._credentials(permit, run))
        auth.session.id, auth.session.handshake = state.session_id, state.handshake
        auth.session.is_required |= state.needs_session
        async with self._connector.connect(tool.server, auth) as connection:
            yield connection


def _noted(text: str, note: str) -> str:
    return f"{text}\n[{note}]".lstrip() if note else text


def _midway(error: errors.McpError, call: Call) -> errors.McpError:
    """A request that had no effect does not show that its call had none, if it was not the first."""
    state = call.state
    has_begun = state.asks_to_restart or (state.rounds and not state.is_precondition)
    if has_begun and not call.tool.idempotent and isinstance(error, errors.Unreachable):
        return errors.ConnectionLost(f"it had begun, and could not be continued: {error}")
    return error


def _explained(error: errors.McpError, tool: McpTool, run: Run) -> tuple[str, str]:
    server = tool.server.name
    match error:
        case errors.Unauthorized() if len(run.links) == 1:
            # This code makes the turn ask for a new link.
            provider = run.links[0].provider
            return expiry_code(provider), f"The server refused the {provider} account."
        case errors.Unauthorized() if tool.server.may_use_oauth:
            remedy = "If its users sign in, the operator must add `oauth: {}` to its manifest."
            return UNAVAILABLE, f'The server "{server}" wants a credential, so nothing ran: {error}. {remedy}'
        case errors.Misconfigured():
            return "launch_failed", f'The server "{server}" cannot be called: {error}.'
        case errors.Unreachable():
            return UNAVAILABLE, f'The server "{server}" did not take the call, so nothing ran: {error}.'
        case errors.ConnectionLost():
            return OUTCOME_UNKNOWN, f'The call to "{server}" may or may not have taken effect: {error}.'
        case errors.ResponseTooLarge():
            return "output_too_large", f'The server "{server}" took the call, but {error}.'
    return "tool_failed", str(error)
