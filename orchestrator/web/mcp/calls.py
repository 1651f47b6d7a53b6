"""`tools/call`: records a turn or finds its saga, follows that for a while, and says where it stands."""

import asyncio
import json
import re
import secrets
from collections.abc import Set
from contextlib import aclosing, nullcontext
from dataclasses import dataclass, field

from fastapi import Request
from mcp import MCPError, types
from mcp.server import ServerRequestContext
from pydantic import ValidationError

from engines.loop.arguments import call_with
from engines.loop.events import StatusLine
from engines.loop.inputs import UserMessage
from engines.loop.submissions import Submission
from engines.loop.tasks import RequestOptions
from engines.loop.values import Caller, Json
from engines.loop.waits import Wait, WaitKind
from engines.ports import StoreUnavailable
from orchestrator.catalog.entries import Skill
from orchestrator.conversations.following import KeepAlive, TurnEnded
from orchestrator.conversations.lost_replies import LostReplies
from orchestrator.conversations.sagas import Answer, SagaPaused
from orchestrator.conversations.values import Accepted, Saga
from orchestrator.errors import Forbidden, RequestError
from orchestrator.web.context import ApiContext, request_info, session_of, validation_error
from orchestrator.web.errors import as_request_error
from orchestrator.web.mcp import elicitation, resources
from orchestrator.web.mcp.results import REPEATED, Renderer, refusal
from orchestrator.web.mcp.tools import AnswerQuestion, AskAgent, CancelCall, GetResult, Toolbox

WAIT_SECONDS = 30
"""How long a call is followed before it says that it is unfinished. Many hosts give up after a minute."""
MAX_WAIT_SECONDS = 600
KEY = "agent-orchestrator/idempotency-key"
_PREFERRED_WAIT = re.compile(r"(?:^|,)\s*wait\s*=\s*(\d{1,9})\b", re.IGNORECASE | re.ASCII)
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_WHOLE_REPLY = RequestOptions(streamed=False)

Result = types.CallToolResult | types.InputRequiredResult


@dataclass
class CallHandler:
    api: ApiContext
    lost_replies: LostReplies
    request: Request
    caller: Caller
    toolbox: Toolbox
    context: ServerRequestContext
    _missed: str = field(default="", init=False)
    _reports: int = field(default=0, init=False)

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
        return False  # The SDK would have cancelled this handler.

    async def _call_catalog(self, name: str, arguments: Json) -> Result:
        """Call a tool or an agent with no model. The gate says whether the caller may, and records it."""
        if not _NAME.fullmatch(name):
            raise MCPError(types.INVALID_PARAMS, f"There is no tool {name[:100]!r}.")
        if isinstance(self.toolbox.entry(name), Skill):
            raise RequestError(f'"{name}" is a skill. `{self.toolbox.names["ask_agent"]}` can use it.')
        call = call_with(f"call-{secrets.token_hex(12)}", name, arguments)
        message = UserMessage(f"Call {name} (from an MCP client).", _WHOLE_REPLY, route=call)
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
        with nullcontext(info) if key else self.lost_replies.attempt(info) as info:
            # As an event, a message can answer a question, but "approve" in it decides nothing.
            submission = Submission(self.caller, session_id, message, info, is_event=True)
            submitted = self.api.conversations.submit(submission, following=self._seconds > 0)
            accepted = await asyncio.shield(submitted)
            saga = await self._follow(accepted, reads_replies=message.route is None or accepted.repeated)
            return await self._report(saga, note=REPEATED if accepted.repeated and not key else "")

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
        """The saga, once it is over or has a wait that is not `held`, or time is up, or the service stops."""
        if self._seconds:
            paused = asyncio.create_task(self._until_paused(accepted, held, reads_replies))
            closing = asyncio.create_task(self.request.app.state.closing.wait())
            try:
                await asyncio.wait((paused, closing), timeout=self._seconds, return_when="FIRST_COMPLETED")
            finally:
                paused.cancel()
                closing.cancel()
            if paused.done():
                return paused.result()
        return await self.api.sagas.get(self.caller, accepted.turn_id)

    async def _until_paused(self, accepted: Accepted, held: Set[str], reads_replies: bool) -> Saga:
        await self._progress(f"Recorded as {accepted.turn_id}")
        client = self if reads_replies else None
        following = self.api.sagas.follow(self.caller, accepted, client, tokens=False, through_waits=True)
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
        if is_over or any(wait.kind is WaitKind.QUESTION for wait in saga.waits):
            await self.lost_replies.mark_delivered(saga)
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
    def _renderer(self) -> Renderer:
        return Renderer(self.api.settings.public_url, self.toolbox.names)

    @property
    def _seconds(self) -> int:
        preferred = _PREFERRED_WAIT.search(self.request.headers.get("prefer", ""))
        return min(int(preferred[1]), MAX_WAIT_SECONDS) if preferred else WAIT_SECONDS
