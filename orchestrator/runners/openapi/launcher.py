"""Sends an operation's request, once unless it is idempotent, and makes an outcome of the answer."""

import asyncio
from contextlib import suppress

from engines.loop.arguments import INVALID_ARGUMENTS
from engines.loop.gate import Permit, expiry_code
from engines.loop.runs import OUTCOME_UNKNOWN, Run
from engines.loop.values import Outcome
from orchestrator.catalog.entries import Tool
from orchestrator.runners.contract import LaunchRefused, RunnerContext
from orchestrator.runners.headers import VariableError, Variables
from orchestrator.runners.in_process import InProcessLauncher
from orchestrator.runners.openapi import OpenApiTool
from orchestrator.runners.openapi.exchange import Answer, NoAnswer, NotSent, send
from orchestrator.runners.openapi.request import ArgumentError, Request, build_request
from orchestrator.runners.tool_set import arguments_of

UNAVAILABLE = "server_unavailable"
_PAUSES = (0.5, 2)
"""The pauses before each repeat of an idempotent request that got no answer."""
_GATEWAY_ERRORS = (502, 503, 504)
"""A proxy's words for a server that died or was slow, perhaps in mid-call."""


class OpenApiLauncher(InProcessLauncher):
    def __init__(self, context: RunnerContext) -> None:
        super().__init__(OpenApiTool.launcher, context)
        self._variables = Variables()
        self._writing: set[str] = set()
        """The runs whose request may be changing something at this moment."""

    async def _call(self, tool: Tool, permit: Permit, run: Run) -> Outcome:
        assert isinstance(tool, OpenApiTool)
        api = f'The API "{tool.server.name}"'
        try:
            answer = await self._with_repeats(tool, permit, run)
        except ArgumentError as error:
            code, text = INVALID_ARGUMENTS, f"Nothing was sent for {tool.name}: {error}."
        except VariableError as error:
            code, text = "launch_failed", f"{api} cannot be called: {error}."
        except NotSent as error:
            code, text = UNAVAILABLE, f"{api} could not be reached, so nothing ran: {error}."
        except NoAnswer as error:
            code, text = OUTCOME_UNKNOWN, f"{api} may or may not have acted on the call: {error}."
        else:
            code, text = _explained(answer, api, tool, run)
        text = self._variables.mask(text)
        if code:
            return await self._results.failure(run, code, text)
        return await self._results.success(run, text, is_string=False)

    async def _with_repeats(self, tool: OpenApiTool, permit: Permit, run: Run) -> Answer:
        try:
            return await self._attempt(tool, permit, run)
        except NoAnswer:
            for pause in _PAUSES if run.idempotent else ():
                await asyncio.sleep(pause)
                # Whatever stops a repeat, the first attempt may still have taken effect.
                with suppress(NoAnswer, NotSent, LaunchRefused):
                    if (answer := await self._attempt(tool, permit, run)).status != 429:
                        return answer
            raise

    async def _attempt(self, tool: OpenApiTool, permit: Permit, run: Run) -> Answer:
        request = build_request(tool.endpoint, tool.server.url, arguments_of(tool, permit), tool.other_paths)
        ours = self._variables.headers(tool.server.headers, await self._credentials(permit, run))
        if not tool.endpoint.is_safe:
            self._writing.add(run.id)
        try:
            return await send(
                _with_headers(request, ours), self._context.settings.agent_tool_max_output_bytes
            )
        finally:
            self._writing.discard(run.id)

    def _interrupt(self, run_id: str, outcome: Outcome) -> None:
        if outcome.code == "timeout" and run_id in self._writing:
            outcome = Outcome(outcome.text, OUTCOME_UNKNOWN)
        super()._interrupt(run_id, outcome)


def _with_headers(request: Request, ours: dict[str, str]) -> Request:
    """The request with the manifest's headers. Only the type of its body stays the operation's to say."""
    headers = {"Accept": "application/json, */*;q=0.5", **request.headers, **ours}
    by_key = {name.lower(): (name, value) for name, value in headers.items()}
    if media_type := request.headers.get("Content-Type"):
        by_key["content-type"] = "Content-Type", media_type
    return Request(request.method, request.url, dict(by_key.values()), request.body)


def _explained(answer: Answer, api: str, tool: OpenApiTool, run: Run) -> tuple[str, str]:
    """An answer's error code, or "" for a success, and its text."""
    status, said = answer.status, f"{api} answered {answer.status_line}"
    if status == 401 and len(run.links) == 1:
        # This code makes the turn ask for a new link.
        provider = run.links[0].provider
        return expiry_code(provider), f"{api} refused the {provider} account."
    # 303 is how a server says that it has acted, and where the result is.
    if 200 <= status < 300 or status in (303, 304):
        if answer.text is None:
            return "output_too_large", f"{said}, with a body that is too large to read."
        return "", answer.text if answer.text and status < 300 else f"{said}."
    body = f"\n{answer.text}" if answer.text else ""
    if status < 400:
        return "tool_failed", f"{said}. Redirects are not followed."
    if status == 429:
        return UNAVAILABLE, f"{said}, so nothing ran.{body}"
    if status in _GATEWAY_ERRORS and not tool.endpoint.is_safe:
        return OUTCOME_UNKNOWN, f"{said}, so it may or may not have acted on the call.{body}"
    return "tool_failed", f"{said}.{body}"
