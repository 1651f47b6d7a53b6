"""Puts a server's elicitations to the user, and keeps them while the run is suspended."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass, field

from engines.loop.values import Json
from orchestrator.runners.mcp import McpTool, forms
from orchestrator.runners.mcp.errors import McpError
from orchestrator.runners.saved_run import SavedRun


class Suspended(Exception):
    """The run has saved its state and asked its question. The next launch has the answer."""


@dataclass(slots=True)
class CallState:
    """How far a call has got. It is stored, so a field may be added with a default but never renamed."""

    digest: str
    """The tool's digest, so that neither an answer nor a task's id is sent to another server."""
    requests: Json = field(default_factory=dict)
    """The elicitations that the server awaits answers to, by its keys."""
    responses: Json = field(default_factory=dict)
    request_state: str | None = None
    rounds: int = 0
    """How often the server has answered the call with a request for input."""
    is_precondition: bool = False
    """Whether the requests came in an error, and so take no responses."""
    asks_to_restart: bool = False
    """Whether the request is our own: may the call start again?"""
    earlier: list[Json] = field(default_factory=list)
    """Each `request` and `response` from before it started again, to give again."""
    needs_session: bool = False
    """Whether the tool asks in the middle of its call, which it can do only under a revision before 2026."""
    task_id: str | None = None
    answered: list[str] = field(default_factory=list)
    """The keys of the task's requests whose responses have been sent."""
    session_id: str | None = None
    handshake: Json | None = None


def elicitations(requests: object) -> Json:
    """The parameters of each of a server's input requests."""
    found = {}
    for key, request in requests.items() if isinstance(requests, dict) else ():
        match request:
            case {"method": "elicitation/create", "params": dict(params)}:
                found[key] = params
            case _:
                raise McpError("The server asked for a model's reply or for roots, which are not offered.")
    return found


class Questions:
    def __init__(self, tool: McpTool, saved: SavedRun, mask: Callable[[str], Awaitable[str]]) -> None:
        self._server, self._saved, self._mask = tool.server, saved, mask
        self._answer = saved.answer if saved.state and saved.state["requests"] else None
        """The answer with which this launch began."""

    async def ask_now(self, params: Json) -> Json:
        """Get the response to one elicitation, while its request stays open."""
        return await self._until_it_fits(self._server.name, params, None, self._saved.ask)

    async def settle(self, state: CallState) -> None:
        """Get a response to each of the state's requests. Raises `Suspended` to wait for one."""

        async def ask(question: str) -> str:
            stored = asdict(state)
            text = json.dumps(stored, ensure_ascii=False)
            if await self._mask(text) != text:  # The server has put a credential in it.
                await self._saved.save(stored | {"requests": {}, "responses": {}} if state.task_id else None)
            elif self._server.url:
                await self._saved.suspend(question, stored)
                raise Suspended
            else:  # Another worker would talk to another process, which knows nothing of this call.
                await self._saved.save(stored)
            return await self._saved.ask(question)

        asker = None if state.asks_to_restart else self._server.name
        for key in [key for key in state.requests if key not in state.responses]:
            answer, self._answer = self._answer, None
            state.responses[key] = await self._until_it_fits(asker, state.requests[key], answer, ask)

    async def _until_it_fits(
        self, asker: str | None, params: Json, answer: str | None, ask: Callable[[str], Awaitable[str]]
    ) -> Json:
        misfit = ""
        while True:
            if answer is None:
                answer = await ask(await self._mask(forms.question(asker, params, misfit)))
            try:
                return forms.response(params, answer)
            except forms.Misfit as error:
                answer, misfit = None, str(error)
