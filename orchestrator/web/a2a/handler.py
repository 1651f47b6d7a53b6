"""A2A's operations, over our services. A task is a saga, so nothing is kept here."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import NoReturn

from a2a import types
from a2a.server.context import ServerCallContext
from a2a.server.events import Event
from a2a.server.request_handlers import RequestHandler
from a2a.utils.errors import (
    PushNotificationNotSupportedError,
    TaskNotCancelableError,
    UnsupportedOperationError,
)
from fastapi import Request

from engines.loop.replies import NO_ANSWER
from engines.loop.values import Caller
from orchestrator.catalog.snapshot import catalog_for
from orchestrator.conversations.values import Accepted, Saga
from orchestrator.errors import NotFound, RequestError
from orchestrator.web.a2a import listing, messages
from orchestrator.web.a2a.card import base_url, card_of
from orchestrator.web.a2a.errors import as_a2a_errors
from orchestrator.web.a2a.events import TaskEvents
from orchestrator.web.a2a.files import FileParts
from orchestrator.web.a2a.tasks import status_of, task_of
from orchestrator.web.context import ApiContext

_NO_PUSH = "Push notifications are not supported. Subscribe to the task, or poll it."
_UNDER_WAY = ("working", "waiting")


@dataclass(frozen=True)
class Handler(RequestHandler):
    """The handler of one request."""

    api: ApiContext
    request: Request
    caller: Caller

    async def on_message_send(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> types.Task:
        with as_a2a_errors(self.request):
            length = _history_length(params.configuration)
            saga, accepted = await self._send(params, streamed=False)
            if accepted and saga.status == "working":
                if params.configuration.return_immediately:
                    self.api.conversations.start(accepted)
                else:
                    saga = await self._result(saga, accepted)
            return await task_of(saga, self._files, length, "" if accepted else NO_ANSWER)

    async def on_message_send_stream(
        self, params: types.SendMessageRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with as_a2a_errors(self.request):
            length = _history_length(params.configuration)
            saga, accepted = await self._send(params, streamed=True)
            notice, events = "" if accepted else NO_ANSWER, TaskEvents(saga, self._files)
            yield await task_of(saga, self._files, length, notice)
            if saga.status != "working":
                yield events.status(status_of(saga, notice))
                return
            async with aclosing(self._follow(events, self._next_turn(saga, accepted))) as following:
                async for event in following:
                    yield event

    async def on_subscribe_to_task(
        self, params: types.SubscribeToTaskRequest, context: ServerCallContext
    ) -> AsyncGenerator[Event]:
        with as_a2a_errors(self.request):
            saga = await self._saga(params.id)
            if saga.status not in _UNDER_WAY:
                raise UnsupportedOperationError("The task is over. Get it to read its result.")
            yield await task_of(saga, self._files)
            events, closing = TaskEvents(saga, self._files), self.request.app.state.closing
            turn = self._next_turn(saga) if saga.status == "working" else None
            while events.saga.status in _UNDER_WAY:
                if turn:
                    async with aclosing(self._follow(events, turn)) as following:
                        async for event in following:
                            yield event
                    turn = None
                    continue
                saga = await self.api.sagas.await_change(self.caller, events.saga, closing)
                if closing.is_set():
                    raise RequestError("The server is stopping. Subscribe again.", status=503)
                await self.api.identity.recheck(self.request.headers)  # It can last for days.
                if later := saga.turns[len(events.saga.turns) :]:
                    turn = Accepted.earlier(later[0])
                    yield events.working()
                elif saga.waits != events.saga.waits:
                    events.saga = saga
                    yield events.status(status_of(saga))

    async def on_get_task(self, params: types.GetTaskRequest, context: ServerCallContext) -> types.Task:
        with as_a2a_errors(self.request):
            return await task_of(await self._saga(params.id), self._files, _history_length(params))

    async def on_list_tasks(
        self, params: types.ListTasksRequest, context: ServerCallContext
    ) -> types.ListTasksResponse:
        with as_a2a_errors(self.request):
            length = _history_length(params) or 0
            return await listing.page_of(self.api, self.caller, self._files, params, length)

    async def on_cancel_task(self, params: types.CancelTaskRequest, context: ServerCallContext) -> types.Task:
        with as_a2a_errors(self.request):
            saga = await self._saga(params.id)
            if saga.status in _UNDER_WAY:
                await self.api.sagas.cancel(self.caller, saga)
                if (saga := await self._saga(saga.id)).status == "working":
                    if (await self.api.conversations.conversation(self.caller, saga.session_id)).held_by:
                        return await task_of(saga, self._files)  # It may not end before the hand-back.
                    saga = await self._result(saga)
                if saga.status == "cancelled":
                    return await task_of(saga, self._files)
            raise TaskNotCancelableError(
                f"It is too late to cancel the task, whose status is: {saga.status}."
            )

    async def on_get_extended_agent_card(
        self, params: types.GetExtendedAgentCardRequest, context: ServerCallContext
    ) -> types.AgentCard:
        with as_a2a_errors(self.request):
            catalog = await catalog_for(self.api.catalog, self.caller)
            return card_of(self.api, self.request, catalog.visible(self.caller.roles))

    async def _refuse_push(self, params: object, context: ServerCallContext) -> NoReturn:
        raise PushNotificationNotSupportedError(_NO_PUSH)

    on_create_task_push_notification_config = on_get_task_push_notification_config = _refuse_push
    on_list_task_push_notification_configs = on_delete_task_push_notification_config = _refuse_push

    @property
    def _files(self) -> FileParts:
        return FileParts(self.api.conversations.files, self.caller, base_url(self.api.settings, self.request))

    async def _saga(self, task_id: str) -> Saga:
        if not task_id:
            raise RequestError("id: give the id of a task.")
        if (saga := await self.api.sagas.get(self.caller, task_id)).id != task_id:
            raise NotFound("That is the id of one of a task's later turns.")
        return saga

    async def _send(self, params: types.SendMessageRequest, streamed: bool) -> tuple[Saga, Accepted | None]:
        """Record a message, and give its task and its turn. One that answers no wait has no turn."""
        if params.configuration.HasField("task_push_notification_config"):
            raise PushNotificationNotSupportedError(_NO_PUSH)
        message, accepted = params.message, None
        saga = await self._saga(message.task_id) if message.task_id else None
        submission = messages.submission_of(self.request, self.caller, message, self._files, saga, streamed)
        try:
            if saga and (edit := messages.edit_in(message)):
                how = saga.session_id, submission.message.setup
                [accepted] = await self.api.sagas.answer(self.caller, edit, *how, following=True)
            elif saga is None or submission.answerable:
                accepted = await self.api.conversations.submit(submission, following=True)
        except RequestError as error:
            if str(error) != NO_ANSWER:
                raise
        saga = await self.api.sagas.get(self.caller, accepted.turn_id if accepted else message.task_id)
        if accepted or saga.status == "waiting":
            return saga, accepted
        why = "is at work, and awaits no message" if saga.status == "working" else "is over"
        raise UnsupportedOperationError(f"The task {why}. Leave out taskId to begin a new task.")

    def _next_turn(self, saga: Saga, accepted: Accepted | None = None) -> Accepted:
        """The turn from which to follow a saga that is at work. `accepted` has yet to be started."""
        first = next(turn for turn in saga.turns if not turn.ending)
        if accepted and accepted.turn_id == first.id:
            # Other tasks' replies do not go before this one.
            return replace(accepted, unseen_replies=False, queued_behind=False)
        if accepted:
            self.api.conversations.start(accepted)
        return Accepted.earlier(first)

    async def _result(self, saga: Saga, accepted: Accepted | None = None) -> Saga:
        return await self.api.sagas.result(self.caller, self._next_turn(saga, accepted), self.request)

    def _follow(self, events: TaskEvents, turn: Accepted) -> AsyncGenerator[Event]:
        return events.of(self.api.sagas.follow(self.caller, turn, self.request))


def _history_length(
    params: types.SendMessageConfiguration | types.GetTaskRequest | types.ListTasksRequest,
) -> int | None:
    if params.history_length < 0:
        raise RequestError("historyLength: it cannot be negative.")
    return params.history_length if params.HasField("history_length") else None
