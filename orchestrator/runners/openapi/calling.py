"""Sends an operation's request, once unless it is idempotent, and says what the answer means."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from engines.loop.arguments import INVALID_ARGUMENTS
from engines.loop.gate import expiry_code
from engines.loop.runs import OUTCOME_UNKNOWN, Run
from engines.loop.values import Json
from orchestrator.files import File
from orchestrator.runners.contract import LaunchRefused
from orchestrator.runners.headers import VariableError
from orchestrator.runners.openapi import OpenApiTool
from orchestrator.runners.openapi.exchange import Answer, NoAnswer, NotSent, send
from orchestrator.runners.openapi.request import ArgumentError, Request, build_request

UNAVAILABLE = "server_unavailable"
_PAUSES = (0.5, 2)
"""The pauses before each repeat of an idempotent request that got no answer."""
_MAY_HAVE_ACTED = (302, 502, 503, 504, 520, 524)
"""Many servers redirect with 302 once they have acted. The rest are proxies' words for a lost answer."""


async def call(
    tool: OpenApiTool,
    arguments: Json,
    run: Run,
    headers: Callable[[], Awaitable[dict[str, str]]],
    max_bytes: int,
) -> tuple[str, str | File]:
    """A call's error code, or "" for a success, and its file or its text, which is not yet masked."""

    async def attempt() -> Answer:
        request = build_request(tool.endpoint, tool.server.url, arguments, tool.other_paths)
        return await send(_with_headers(request, await headers()), max_bytes)

    api = f'The API "{tool.server.name}"'
    try:
        return _explained(await _with_repeats(attempt, run, tool.endpoint.is_safe), api, tool, run)
    except ArgumentError as error:
        return INVALID_ARGUMENTS, f"Nothing was sent: {error}."
    except VariableError as error:
        return "launch_failed", f"{api} cannot be called: {error}."
    except NotSent as error:
        return UNAVAILABLE, f"{api} could not be reached, so nothing ran: {error}."
    except NoAnswer as error:
        return OUTCOME_UNKNOWN, f"{api} may or may not have acted on the call: {error}."


async def _with_repeats(attempt: Callable[[], Awaitable[Answer]], run: Run, is_safe: bool) -> Answer:
    try:
        return await attempt()
    except NoAnswer:
        for pause in _PAUSES if run.idempotent else ():
            await asyncio.sleep(pause)
            # Whatever stops a repeat, the first attempt may still have taken effect.
            with suppress(NoAnswer, NotSent, LaunchRefused):
                if (answer := await attempt()).status == 429:
                    continue
                # A write can be refused because it was done, as a second DELETE is.
                if is_safe or answer.status < 400:
                    return answer
                break
        raise


def _with_headers(request: Request, ours: dict[str, str]) -> Request:
    """The request with the manifest's headers. Only the type of its body stays the operation's to say."""
    headers = {"Accept": "application/json, */*;q=0.5", **request.headers, **ours}
    by_key = {name.lower(): (name, value) for name, value in headers.items()}
    if media_type := request.headers.get("Content-Type"):
        by_key["content-type"] = "Content-Type", media_type
    return Request(request.method, request.url, dict(by_key.values()), request.body)


def _explained(answer: Answer, api: str, tool: OpenApiTool, run: Run) -> tuple[str, str | File]:
    """An answer's error code, or "" for a success, and its file or its text."""
    status, said = answer.status, f"{api} answered {answer.status_line}"
    if status == 401 and len(run.links) == 1:
        # This code makes the turn ask for a new link.
        provider = run.links[0].provider
        return expiry_code(provider), f"{api} refused the {provider} account."
    # 303 is how a server says that it has acted, and where the result is.
    if 200 <= status < 300 or status in (303, 304):
        if answer.text is None:
            return "output_too_large", f"{said}, with a body that is too large to read."
        return "", answer.file or answer.text if answer.text and status < 300 else f"{said}."
    body = f"\n{answer.text}" if answer.text else ""
    if status in _MAY_HAVE_ACTED and not tool.endpoint.is_safe:
        return OUTCOME_UNKNOWN, f"{said}, so it may or may not have acted on the call.{body}"
    if status < 400:
        return "tool_failed", f"{said}. Redirects are not followed."
    if status == 429:
        return UNAVAILABLE, f"{said}, so nothing ran.{body}"
    return "tool_failed", f"{said}.{body}"
