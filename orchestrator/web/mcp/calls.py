"""`tools/call`: records a turn or finds its saga, follows that for a while, and says where it stands."""

import asyncio
import json
import re
import secrets
from collections.abc import Set
from contextlib import aclosing, nullcontext
from weakref import WeakValueDictionary

from fastapi import Request
from mcp import MCPError, types
from mcp.server import ServerRequestContext
from pydantic import ValidationError

from engines.loop.arguments import call_with
from engines.loop.events import StatusLine
from engines.loop.gate import MCP_CALL
from engines.loop.inputs import UserMessage
from engines.loop.submissions import Submission
from engines.loop.tasks import RequestOptions
from engines.loop.values import Caller, Json
from engines.loop.waits import Wait, WaitKind
from engines.ports import StoreUnavailable
from orchestrator.catalog.entries import Skill
from orchestrator.conversations.answers import Answer
from orchestrator.conversations.following import KeepAlive, TurnEnded
from orchestrator.conversations.lost_replies import LostReplies
from orchestrator.conversations.sagas import SagaPaused
from orchestrator.conversations.values import Accepted, Saga
from orchestrator.errors import Forbidden, RequestError
from orchestrator.web.context import ApiContext, request_info, session_of, validation_error
from orchestrator.web.errors import as_request_error
from orchestrator.web.mcp import elicitation, resources
from orchestrator.web.mcp.results import Renderer, cut, refusal, repeat_note
from orchestrator.web.mcp.tools import AnswerQuestion, AskAgent, CancelCall, GetResult, Toolbox
from orchestrator.web.sse import OpenStreams

WAIT_SECONDS = 30
"""How long a call is followed before it says that it is unfinished. Many hosts give up after a minute."""
MAX_WAIT_SECONDS = 600
KEY = "agent-orchestrator/idempotency-key"
_PREFERRED_WAIT = re.compile(r"(?:^|,)\s*wait\s*=\s*(\d{1,9})\b", re.IGNORECASE | re.ASCII)
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_TITLE_ARGUMENT_CHARS = 100
_WHOLE_REPLY = RequestOptions(streamed=False, decides_in_words=False)

Result = types.CallToolResult | types.InputRequiredResult


class Shared:
    """What the requests that one process serves know of one another."""

    def __init__(self, api: ApiContext) -> None:
        self.api = api
        self.lost_replies = LostReplies(api.conversations)
        self.streams = OpenStreams()
        self._given_up: WeakValueDictionary[object, asyncio.Event] = WeakValueDictionary()

    def given_up(self, caller: Caller, request_id: object) -> asyncio.Event:
        """The event that says that a host, which may stay connected, will not read a request's result."""
        return self._given_up.setdefault((caller.subject, caller.sender, request_id), asyncio.Event())

    def give_up(self, caller: Caller, request_id: object) -> None:
        # The same user's other host may use the same id. It is then only told early that its call goes on.
        if event := self._given_up.pop((caller.subject, caller.sender, request_id), None):
            event.set()


class CallHandler:
    def __init__(
        self,
        shared: Shared,
        request: Request,
        caller: Caller,
        toolbox: Toolbox,
        context: ServerRequestContext,
    ) -> None:
        self.api, self.shared = shared.api, shared
        self.request, self.caller, self.toolbox, self.context = request, caller, toolbox, context
        self._renderer = Renderer(self.api.settings.public_url, toolbox.names)
        self._given_up = shared.given_up(caller, context.request_id)
        self._missed, self._reports = "", 0

    async def handle(self, params: types.CallToolRequestParams) -> Result:
        try:
            if params.request_state is not None:
                return await self._resume(params.request_state, params.input_responses or {})
            if params.name in self.toolbox.own:
                return await self._call_own(params.name, params.arguments or {})
            return await self._call_catalog(params.name, params.arguments or {})
        except (RequestError, StoreUnavailable) as error:
            return refusal(as_request_error(error))

    async def is_disconnected(self) -> bool:
        return self._given_up.is_set()  # At a real disconnection, the SDK cancels this handler.

    async def _call_catalog(self, name: str, arguments: Json) -> Result:
        """Call a tool or an agent with no model. The gate says whether the caller may, and records it."""
        if not _NAME.fullmatch(name):
            raise MCPError(types.INVALID_PARAMS, f"There is no tool {name[:100]!r}.")
        if isinstance(self.toolbox.entry(name), Skill):
            raise RequestError(f'"{name}" is a skill. `{self.toolbox.names["ask_agent"]}` can use it.')
        call = call_with(MCP_CALL + secrets.token_hex(12), name, arguments)
        # This is also the title of the call's conversation, in a list of many like it.
        text = f"MCP call: {name} {cut(call.arguments, _TITLE_ARGUMENT_CHARS)}"
        message = UserMessage(text, _WHOLE_REPLY, route=call)
        return await self._submit(message, session_of(self.request), [name, arguments])

    async def _call_own(self, name: str, arguments: Json) -> Result:
        sagas, caller = self.api.sagas, self.caller
        try:
            given = {key: value for key, value in arguments.items() if value is not None}
            call = self.toolbox.own[name].model_validate(given)
        except ValidationError as error:
            raise validation_error(error.errors(include_input=False)[0]) from None
        match call:
            case AskAgent(message=text, session_id=session_id):
                message = UserMessage(text, _WHOLE_REPLY)
                return await self._submit(message, session_id or session_of(self.request), text)
            case GetResult(id=turn_id):
                saga = await sagas.get(caller, turn_id)
                held = {wait.id for wait in saga.waits if self._is_closed_elsewhere(wait, saga)}
                return await self._report(await self._rejoin(saga, held), asked=held)
            case AnswerQuestion(question_id=wait_id, answer=text):
                if (await sagas.wait(caller, wait_id)).wait.kind is not WaitKind.QUESTION:
                    raise Forbidden(f"{wait_id} is not a question, so only a person can close it.")
                [accepted] = await sagas.answer(caller, {wait_id: Answer(text=text)})
                return await self._report(await self._follow(accepted))
        assert isinstance(call, CancelCall)
        await sagas.cancel(caller, await sagas.get(caller, call.id))
        saga = await self._rejoin(await sagas.get(caller, call.id))
        too_late = saga.status in ("succeeded", "failed")
        result = await self._result(
            saga, "It had already ended, so it was not cancelled." if too_late else ""
        )
        return result.model_copy(update={"is_error": too_late})

    async def _submit(self, message: UserMessage, session_id: str | None, asked: object) -> Result:
        key = (self.context.meta or {}).get(KEY) or self.request.headers.get("idempotency-key")
        if not isinstance(key, str | None):
            raise RequestError(f"_meta: {KEY} must be a string.")
        body = json.dumps([asked, key], sort_keys=True).encode()
        info = request_info(self.request, self.caller, session_id, has_record=True, key=key, body=body)
        with nullcontext(info) if key else self.shared.lost_replies.attempt(info, self._given_up) as info:
            # As an event, a message can answer a question, but "approve" in it decides nothing.
            submission = Submission(self.caller, session_id, message, info, is_event=True)
            submitted = self.api.conversations.submit(submission, following=self._seconds > 0)
            accepted = await asyncio.shield(submitted)
            saga = await self._follow(accepted, reads_replies=message.route is None or accepted.repeated)
            return await self._report(saga, note=repeat_note(saga) if accepted.repeated and not key else "")

    async def _resume(self, saga_id: str, responses: types.InputResponses) -> Result:
        """Take the person's answers to our elicitations. The state is only an id, so it is not signed."""
        saga = await self.api.sagas.get(self.caller, saga_id)
        answers = {wait.id: elicitation.answer_in(responses.get(wait.id), wait) for wait in saga.waits}
        await self.api.sagas.answer(self.caller, {key: each for key, each in answers.items() if each})
        held = {wait.id for wait in saga.waits if elicitation.opened_its_page(responses.get(wait.id), wait)}
        return await self._report(await self._rejoin(saga, held), asked=responses.keys())

    async def _rejoin(self, saga: Saga, held: Set[str] = frozenset()) -> Saga:
        return await self._follow(Accepted.earlier(saga.turns[0]), held)

    async def _follow(
        self, accepted: Accepted, held: Set[str] = frozenset(), reads_replies: bool = True
    ) -> Saga:
        """The saga, once it is over or has a wait that is not `held`, or else when following must end."""
        if self._seconds:
            paused = asyncio.create_task(self._until_paused(accepted, held, reads_replies))
            stops = self.request.app.state.closing, self._given_up
            tasks = [paused, *(asyncio.create_task(stop.wait()) for stop in stops)]
            try:
                await asyncio.wait(tasks, timeout=self._seconds, return_when="FIRST_COMPLETED")
            finally:
                for task in tasks:
                    task.cancel()
            if paused.done():
                return paused.result()
        try:
            return await self.api.sagas.get(self.caller, accepted.turn_id)
        except StoreUnavailable as error:
            # Told to try again, a host's model might word the call anew, and so have it run twice.
            advice = self._renderer.how_to_fetch(accepted.turn_id)
            why = f"The database is unavailable, but the call is recorded. {advice}"
            raise RequestError(why, code=as_request_error(error).code) from None

    async def _until_paused(self, accepted: Accepted, held: Set[str], reads_replies: bool) -> Saga:
        await self._progress(f"Recorded as {accepted.turn_id}")
        client = self if reads_replies else None
        following = self.api.sagas.follow(self.caller, accepted, client, tokens=False, through_waits=True)
        if held:  # The store is polled until someone closes a wait.
            following = self.shared.streams.admit((self.caller.subject, self.caller.sender), following)
        async with aclosing(following) as updates:
            while True:
                match await anext(updates):
                    case StatusLine(text):
                        await self._progress(text)
                    case KeepAlive():
                        await self._progress("Not finished yet")
                    case TurnEnded(missed=missed) if reads_replies:
                        self._missed += missed
                    case SagaPaused(saga):
                        if saga.status != "waiting" or any(wait.id not in held for wait in saga.waits):
                            return saga

    async def _progress(self, text: str) -> None:
        self._reports += 1
        await self.context.session.report_progress(self._reports, message=text)

    async def _report(self, saga: Saga, asked: Set[str] = frozenset(), note: str = "") -> Result:
        """Elicit the waits that the person has not just been `asked` about, or else give the result."""
        waits = saga.waits if saga.status == "waiting" else ()
        requests: types.InputRequests = {
            wait.id: request
            for wait in waits
            if wait.id not in asked and (request := self._eliciting(wait, saga))
        }
        if requests:
            return types.InputRequiredResult(input_requests=requests, request_state=saga.id)
        return await self._result(saga, note)

    async def _result(self, saga: Saga, note: str) -> types.CallToolResult:
        result = self._renderer.result(saga, self._missed, note)
        result.content += await resources.content_of(self.api.conversations.files, self.caller, saga)
        # After a question, the same words again are its answer.
        is_over = saga.status not in ("working", "waiting")
        asks = any(wait.kind is WaitKind.QUESTION for wait in saga.waits)
        if (is_over or asks) and not self._given_up.is_set():
            await self.shared.lost_replies.mark_delivered(saga)
        return result

    def _eliciting(self, wait: Wait, saga: Saga) -> types.ElicitRequest | None:
        # A client of an earlier revision says what it can do only in `initialize`, of which nothing is kept.
        client = self.context.session.client_capabilities
        return elicitation.request_for(wait, self.caller, client, self._renderer.page_of(saga))

    def _is_closed_elsewhere(self, wait: Wait, saga: Saga) -> bool:
        return wait.kind is WaitKind.LINK or (
            wait.kind is WaitKind.APPROVAL and not self._eliciting(wait, saga)
        )

    @property
    def _seconds(self) -> int:
        preferred = _PREFERRED_WAIT.search(self.request.headers.get("prefer", ""))
        return min(int(preferred[1]), MAX_WAIT_SECONDS) if preferred else WAIT_SECONDS
