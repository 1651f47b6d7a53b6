"""One call to a tool, through all the requests that it takes: the rounds of its questions, and its task."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from engines.loop.values import Json
from engines.ports import StoreUnavailable, Superseded
from orchestrator.runners.contract import LaunchRefused
from orchestrator.runners.mcp import McpTool, tasks
from orchestrator.runners.mcp.content import Content, links_in, read_result
from orchestrator.runners.mcp.errors import McpError, NeedsSession, Rejected
from orchestrator.runners.mcp.questions import CallState, Questions, elicitations
from orchestrator.runners.resumable import CANCEL_SECONDS
from orchestrator.runners.saved_run import SavedRun

if TYPE_CHECKING:
    from orchestrator.runners.mcp.connection import Connection

MAX_LINKS = 5
"""The most resource links of a result that are read. More are a listing, and none of them is."""
LINK_SECONDS = 5
MAX_PAUSE_SECONDS = 2
_INVALID_PARAMS, _URL_ELICITATION_REQUIRED = -32602, -32042
_NO_BACK_CHANNEL = re.compile("'elicitation/create'.{1,80} no back-channel")
"""What the Python SDK answers when a tool uses `ctx.elicit` under the revision of 2026."""
_ASKS_IN_CALL = "The tool stopped where it would ask a question, which needs another kind of connection."
_MAY_RESTART = "Shall `{}` start again? Anything that it did before its question would be done once more."
_NOT_RESTARTED = "It was not started again, since it may have done part of its work."
_STRAY = (
    "The server asked a question without saying for which call, so no user was asked. "
    "If this call needed the answer, make it again."
)


class Call:
    """`finish` goes on from where the call is, so after a request that had no effect it can be repeated."""

    def __init__(
        self,
        tool: McpTool,
        arguments: Json,
        saved: SavedRun,
        questions: Questions,
        report: Callable[[str], None],
    ) -> None:
        self.tool, self._arguments, self._saved = tool, arguments, saved
        self._questions, self._report = questions, report
        self.state = CallState(**saved.state) if saved.state else CallState(tool.digest)
        self.note = ""
        """Why a question of the server's was not put to the user."""
        self._began_again = self._could_not_ask = False

    @property
    def task_id(self) -> str | None:
        return self.state.task_id

    async def on_progress(self, progress: float, total: float | None, message: str | None) -> None:
        line = message or f"Running {self.tool.name}"
        self._report(f"{line} ({progress:.12g} of {total:.12g})" if total else line)

    async def on_question(self, params: Json) -> Json:
        try:
            return await self._questions.ask_now(params)
        except (McpError, LaunchRefused, StoreUnavailable, Superseded) as error:
            # The call is still under way, and only the server can say what becomes of it.
            why = error if isinstance(error, McpError | LaunchRefused) else "It could not be stored."
            self.note = f"The server's question was cancelled. {why}"
            self._could_not_ask = True
            return {"action": "cancel"}

    def on_stray_question(self) -> None:
        self.note = _STRAY

    async def finish(self, connection: "Connection") -> Content:
        """Take the call to its result. Raises `McpError`, or `Suspended` to wait for an answer."""
        with connection.serving(self):
            result = None if self.task_id else await self._result_or_task(connection)
            if result is None:
                result = await self._follow_task(connection)
            content = read_result(result, await _read_links(connection, links_in(result)))
        # A server often reports a cancelled question as a success, and an undoing would then count as done.
        return replace(content, is_error=True) if self._could_not_ask else content

    async def _follow_task(self, connection: "Connection") -> Json:
        try:
            return await tasks.follow(connection, self.state, self._questions, self._save, self._report)
        except asyncio.CancelledError:
            # Only this process has the task, and it may be stopped as soon as the call has left.
            if self.task_id and self.tool.server.command:
                with suppress(McpError, TimeoutError):
                    async with asyncio.timeout(CANCEL_SECONDS):
                        await connection.about_task("cancel", self.task_id)
            raise

    async def _result_or_task(self, connection: "Connection") -> Json | None:
        """Call the tool until it asks no more. None if it has become a task."""
        state, pause = self.state, 0.05
        while True:
            await self._questions.settle(state)
            if state.is_precondition and any(each["action"] != "accept" for each in state.responses.values()):
                no_page = "The user did not open the page that the server requires first."
                raise McpError(f"The user declined. {_NOT_RESTARTED}" if state.asks_to_restart else no_page)
            if self._saved.state is not None:  # From here on, the call may take effect.
                await self._saved.save(None)
            try:
                result = await self._send(connection)
            except Rejected as error:
                if connection.is_modern and _NO_BACK_CHANNEL.search(str(error)):
                    raise NeedsSession(_ASKS_IN_CALL) from None
                self._recover(error)
                continue
            if task_id := tasks.created_by(result, self.tool.needs_task):
                self.state = state = CallState(state.digest, task_id=task_id)
                if connection.session.id and not connection.is_modern:
                    connection.session.keep = True
                    state.session_id, state.handshake = connection.session.id, connection.handshake
                await self._save()
                return None
            if result.get("resultType") != "input_required":
                return result
            self._take_up(elicitations(result.get("inputRequests")), result.get("requestState"))
            if not (state.requests or state.request_state):
                raise McpError("The server asked for input without saying what.")
            if not state.requests:  # The server only wants to be asked again.
                await asyncio.sleep(pause := min(pause * 2, MAX_PAUSE_SECONDS))

    async def _send(self, connection: "Connection") -> Json:
        state, name = self.state, self.tool.remote_name
        if self.tool.needs_task and not connection.is_modern:
            return await connection.start_task(name, self._arguments)
        responses = {} if state.is_precondition else state.responses
        return await connection.call_tool(name, self._arguments, responses, state.request_state)

    def _recover(self, error: Rejected) -> None:
        """Prepare the next round after an error that allows one, or raise the error."""
        state = self.state
        if error.code == _URL_ELICITATION_REQUIRED and (pages := _pages(error.data)):
            self._take_up(pages)
            state.is_precondition = True
            return
        # A state expires, or dies with its server's key, sooner than many people answer.
        if self._began_again or not (state.request_state and _refuses_state(error)):
            raise error
        self._began_again = True
        self.restart("The server has forgotten the call, so it cannot take the answer.")

    def restart(self, why: str) -> None:
        """Prepare to call the tool from its start, which repeats whatever it did before it asked.

        Unless it is idempotent, that takes the user's consent. Raises `McpError` if the user cannot give it:
        another approves the call, or the server has taken an answer and is likely to have acted on it.
        """
        state, tool = self.state, self.tool
        if not tool.idempotent and (tool.approver_roles or state.rounds > 1):
            raise McpError(f"{why} {_NOT_RESTARTED}")
        answered = {} if state.asks_to_restart else state.responses
        given = [{"request": state.requests[key], "response": each} for key, each in answered.items()]
        self._take_up({} if tool.idempotent else {"": {"message": f"{why} {_MAY_RESTART.format(tool.name)}"}})
        state.earlier, state.rounds = given, 0
        state.is_precondition = state.asks_to_restart = not tool.idempotent

    def _take_up(self, requests: Json, request_state: object = None) -> None:
        state = self.state
        state.requests, state.responses = requests, {}
        state.is_precondition = state.asks_to_restart = False
        state.request_state = request_state if isinstance(request_state, str) else None
        state.rounds += 1
        for key, params in requests.items():
            if same := next((each for each in state.earlier if each["request"] == params), None):
                state.responses[key] = same["response"]
                state.earlier.remove(same)

    async def _save(self) -> None:
        await self._saved.save(asdict(self.state))


def _pages(data: object) -> Json:
    """The elicitations that an error of the revision of 2025-11-25 holds."""
    pages = data.get("elicitations") if isinstance(data, dict) else None
    listed = pages if isinstance(pages, list) else []
    return {str(at): params for at, params in enumerate(listed) if isinstance(params, dict)}


def _refuses_state(error: Rejected) -> bool:
    said = f"{error} {error.data}"
    return error.code == _INVALID_PARAMS and bool(re.search("request.?state", said, re.IGNORECASE))


async def _read_links(connection: "Connection", uris: list[str]) -> dict[str, Json]:
    """What the server gives for each link. The tool has run, so nothing that fails here fails the call."""
    found: dict[str, Json] = {}
    with suppress(TimeoutError):
        async with asyncio.timeout(LINK_SECONDS):
            for uri in uris if len(uris) <= MAX_LINKS else ():
                with suppress(McpError):
                    found[uri] = await connection.read_resource(uri)
    return found
