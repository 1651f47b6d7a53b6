"""An AG-UI run, from its request to its last event, which says what is left waiting."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing
from dataclasses import dataclass, field

from ag_ui import core
from fastapi import Request

from engines import clock
from engines.loop import saga
from engines.loop.turn import CANCELLED, Ending
from engines.loop.values import Caller, Usage
from engines.loop.waits import Closing, Wait, WaitKind
from engines.ports import StoreUnavailable
from orchestrator.conversations.following import TurnEnded
from orchestrator.conversations.values import Accepted, ConversationRecord, TurnRecord
from orchestrator.errors import RequestError
from orchestrator.web.ag_ui.events import TurnEvents, has_failed, result_events
from orchestrator.web.ag_ui.history import History, Shown
from orchestrator.web.ag_ui.intake import Intake, Plan
from orchestrator.web.ag_ui.interrupts import INTERRUPTING, interrupt_of
from orchestrator.web.ag_ui.request import RunInput
from orchestrator.web.ag_ui.turns import MAX_UNASKED_TURNS, Turns
from orchestrator.web.agents import addressed, agent_named
from orchestrator.web.context import ApiContext, BodyParser
from orchestrator.web.errors import as_request_error
from orchestrator.web.sse import KEEP_ALIVE, OpenStreams, frame

LONGEST_WAIT_SECONDS = 300
"""How long one run waits for someone else. The next is authenticated afresh."""


class Endpoint:
    def __init__(self, api: ApiContext) -> None:
        self._api = api
        self._waiting = OpenStreams()

    async def start(self, request: Request, caller: Caller, agent_name: str) -> AsyncIterator[bytes]:
        """Take a run's input, and give its events. Only a bad request raises: other refusals are events."""
        api, catalog = self._api, self._api.catalog.current
        agent = agent_named(catalog, caller, agent_name)
        given: RunInput = await BodyParser(RunInput)(request)
        history = History(given, caller)
        submission = addressed(history.submission(given.setup(catalog.entries)), agent)
        intake = Intake(api, caller, given.thread_id, given.resume or [])
        shown = Shown.of(given)
        turns = Turns(api.conversations, caller, given.thread_id, shown.last_turn)
        run = Run(api, request, given.run_id, intake, turns, shown)
        try:
            plan = await intake.take(history, submission)
            frames = run.frames(plan)
            return self._waiting.admit((caller.subject, caller.sender), frames) if plan.awaited else frames
        except (RequestError, StoreUnavailable) as error:
            return run.refusal(error)


@dataclass
class Run:
    _api: ApiContext
    _request: Request
    _run_id: str
    _intake: Intake
    _turns: Turns
    _shown: Shown
    _own: list[Ending] = field(default_factory=list)
    _last: TurnRecord | None = None
    """The last turn that has been shown to its end."""

    async def refusal(self, error: Exception) -> AsyncIterator[bytes]:
        yield self._started(None) + _error(error)

    async def frames(self, plan: Plan) -> AsyncGenerator[bytes]:
        yield self._started(plan.own[-1] if plan.own else None)
        try:
            if plan.awaited:
                until = clock.now() + LONGEST_WAIT_SECONDS
                while await self._goes_on_waiting(plan.awaited, until):
                    yield KEEP_ALIVE
                plan = await self._intake.closed_meanwhile()
            turns, own = deque(await self._turns.of(plan)), set(plan.own)
            conversation, later = None if turns else await self._turns.conversation(), 0
            while turns:
                accepted = turns.popleft()
                async with aclosing(self._show(accepted, accepted.turn_id in own)) as frames:
                    async for each in frames:
                        yield each
                if turns:
                    continue
                conversation = await self._turns.conversation()
                if conversation and self._last and later < MAX_UNASKED_TURNS:
                    turns += await self._turns.after(self._last, conversation)
                    later += 1
            yield await self._withdrawn(plan, conversation) + frame(self._last_event(plan, conversation))
        except (RequestError, StoreUnavailable) as error:
            yield _error(error)

    async def _goes_on_waiting(self, wait_ids: list[str], until: float) -> bool:
        intake, closing = self._intake, self._request.app.state.closing
        has_closed = await self._api.sagas.await_closing(intake.caller, intake.thread_id, wait_ids, closing)
        return not (has_closed or closing.is_set() or clock.now() >= until)

    async def _show(self, accepted: Accepted, is_own: bool) -> AsyncGenerator[bytes]:
        events = TurnEvents(accepted.turn_id, self._shown, is_own)
        async with aclosing(self._api.follower.follow(accepted, self._request, calls=True)) as updates:
            async for update in updates:
                if isinstance(update, TurnEnded):
                    self._last = update.record
                    self._own += [update.ending] if is_own else []
                # Text that is held back would otherwise leave the stream quiet.
                yield _frames(events.of(update)) or KEEP_ALIVE
                # Until the turn is marked as seen, the client's next run could pass for a retry of this one.
                if isinstance(update, TurnEnded) and update.marking:
                    await asyncio.wait([update.marking])

    async def _withdrawn(self, plan: Plan, conversation: ConversationRecord | None) -> bytes:
        """Results for the calls whose interrupts were withdrawn, which no turn reports."""
        still_open, frames = {wait.id for wait in conversation.waits} if conversation else set(), b""
        for wait in (each.wait for each in plan.named if conversation and each.wait.id not in still_open):
            if wait.task_id in self._shown.calls and wait.task_id not in self._shown.results:
                stored = await self._api.sagas.wait(self._intake.caller, wait.id)
                if stored.status == Closing.WITHDRAWN:
                    frames += _frames(result_events(self._shown, wait.task_id, saga.NOT_RUN))
        return frames

    def _started(self, turn_id: str | None) -> bytes:
        started = core.RunStartedEvent(
            thread_id=self._intake.thread_id,
            run_id=self._run_id,
            protocol_version=core.PROTOCOL_VERSION,
            metadata={"turnId": turn_id} if turn_id else None,
        )
        return frame(started)

    def _last_event(self, plan: Plan, conversation: ConversationRecord | None) -> core.BaseEvent:
        usage = _usage_of(self._own)
        if failure := next((each.failure for each in self._own if has_failed(each)), None):
            return core.RunErrorEvent(message=failure.text, code=failure.code, usage=usage)
        # One that closed just now is still named, so that the client asks for what followed.
        just_now = self._last.waits if self._last else plan.were_open
        waits = [*(conversation.waits if conversation else ()), *just_now]
        outcome = self._outcome({wait.id: wait for wait in waits}.values())
        thread_id, metadata = self._intake.thread_id, None
        if conversation and conversation.held_by:
            # An interrupt would keep the front end from sending the user's messages to the person.
            outcome, metadata = core.RunFinishedSuccessOutcome(), {"awaitsPerson": True}
        return core.RunFinishedEvent(
            thread_id=thread_id, run_id=self._run_id, outcome=outcome, usage=usage, metadata=metadata
        )

    def _outcome(self, waits: Iterable[Wait]) -> core.RunFinishedOutcome:
        caller = self._intake.caller
        theirs = [wait for wait in waits if wait.owner.is_same_person(caller)]
        if asked := [interrupt_of(wait, caller) for wait in theirs if wait.kind in INTERRUPTING]:
            return core.RunFinishedInterruptOutcome(interrupts=asked)
        failure = self._last.ending.failure if self._last and self._last.ending else None
        if failure and failure.code == CANCELLED:
            return core.RunFinishedCancelledOutcome()
        calls = [w.id for w in theirs if w.kind is WaitKind.CLIENT_TOOL and w.id in self._shown.calls]
        return core.RunFinishedSuccessOutcome(pending_tool_call_ids=calls or None)


def _frames(events: Iterable[core.BaseEvent]) -> bytes:
    return b"".join(map(frame, events))


def _error(error: Exception) -> bytes:
    refusal = as_request_error(error)
    return frame(core.RunErrorEvent(message=str(refusal), code=refusal.code))


def _usage_of(endings: list[Ending]) -> list[core.TokenUsage] | None:
    by_model: dict[str, Usage] = {}
    for each in (spent for ending in endings for spent in ending.spent):
        by_model[each.model] = by_model.get(each.model, Usage()) + each.usage
    return [
        core.TokenUsage(
            model=model or None,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            total_tokens=usage.input_tokens + usage.output_tokens,
            reasoning_tokens=usage.reasoning_tokens,
            cached_input_tokens=usage.cached_tokens,
            cache_write_input_tokens=usage.cache_write_tokens,
        )
        for model, usage in by_model.items()
    ] or None
