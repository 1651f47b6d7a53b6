"""Observes steps and model calls. Turns, runs and decisions count when committed, so only once."""

import asyncio
import logging
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

from engines import clock
from engines.loop.gate import ApprovalNeeded, LinksNeeded, Permit, Refusal
from engines.loop.queueing import is_firing
from engines.loop.runs import OUTCOME_UNKNOWN
from engines.loop.turn import CANCELLED, Ending, Turn, Writes
from engines.loop.values import ModelError, Outcome, Prompt, Reply
from engines.ports import Listener, Model, Observer, ignore
from orchestrator.model.registry import Description
from orchestrator.telemetry import logs
from orchestrator.telemetry.metrics import OTHER, Metrics

if TYPE_CHECKING:
    from orchestrator.telemetry.tracing import Tracing

log = logging.getLogger(__name__)

DECISION_LABELS = {
    Permit: "permitted",
    Refusal: "refused",
    ApprovalNeeded: "approval_needed",
    LinksNeeded: "link_needed",
}
TIMER_SLACK_SECONDS = 0.05
# A tool chooses its own failure codes, and what is not shaped like one may be content.
_CODE = re.compile(r"[A-Za-z0-9_.-]{1,64}")


@dataclass(frozen=True, slots=True)
class _Step:
    """What a model call needs of its step. It omits the turn, which a kept connection would keep alive."""

    engine: str
    conversation_id: str
    model_timeout: float


_step: ContextVar[_Step] = ContextVar("step")
_NO_STEP = _Step("none", "", math.inf)
"""The step of a model call outside any turn, such as a front end's request for a title."""


class TurnObserver(Observer):
    def __init__(self, metrics: Metrics, tracing: "Tracing | None") -> None:
        self._metrics = metrics
        self._tracing = tracing

    @contextmanager
    def step(self, turn: Turn) -> Iterator[None]:
        fields = {"turn_id": turn.id, "conversation_id": turn.conversation_id, "engine": turn.engine}
        with self._tracing.step(turn) if self._tracing else nullcontext() as trace_id:
            logged = logs.context_fields.set(fields | {"trace_id": trace_id} if trace_id else fields)
            stepping = _step.set(_Step(turn.engine, turn.conversation_id, turn.limits.model_timeout))
            try:
                yield
            finally:
                _step.reset(stepping)
                logs.context_fields.reset(logged)

    def first_token(self, turn: Turn) -> None:
        self._metrics.first_token.labels(turn.engine).observe(max(clock.now() - turn.accepted_at, 0))

    def committed(self, turn: Turn, writes: Writes) -> None:
        metrics, now = self._metrics, clock.now()
        for _, decision in writes.decisions:
            metrics.decisions.labels(turn.engine, DECISION_LABELS[type(decision)]).inc()
        for run in writes.ended:
            ended_at, error = max(run.finished_at or now, run.started_at), _code_of(run.outcome)
            metrics.runs.labels(turn.engine, metrics.label("tool", run.name), _outcome(error)).inc()
            metrics.run_duration.labels(turn.engine, run.launcher).observe(ended_at - run.started_at)
            fields = {"run_id": run.id, "tool": run.name, **_summary(error, ended_at - run.started_at)}
            log.info("A run ended.", extra={"fields": fields})
            if self._tracing:
                self._tracing.run_ended(turn, run, ended_at, error)
        for run, activity in writes.activity:
            if activity.usage and run.thread:
                metrics.count_usage(
                    turn.engine, run.thread.agent, Reply(usage=activity.usage, model=activity.name)
                )
            if self._tracing:
                self._tracing.activity(turn, run, activity)
        for run in writes.parked:
            if self._tracing and run.thread:  # The spans of its nodes need their parent in this trace.
                self._tracing.run_ended(turn, run, now, None)
        if writes.ending:
            self._turn_ended(turn, writes.ending, max(now, turn.accepted_at))

    def _turn_ended(self, turn: Turn, ending: Ending, now: float) -> None:
        error = _code_of(ending.failure)
        outcome = "failed" if error == OUTCOME_UNKNOWN else _outcome(error)
        self._metrics.turns.labels(turn.engine, outcome).inc()
        if is_firing(turn.input):
            self._metrics.firings.labels(outcome).inc()
        self._metrics.turn_duration.labels(turn.engine).observe(now - turn.accepted_at)
        fields = _summary(error, now - turn.accepted_at) | {"outcome": outcome}
        log.info("A turn ended.", extra={"fields": fields})
        if self._tracing:
            self._tracing.turn_ended(turn, ending, now, error)


@dataclass(frozen=True)
class ObservedModel:
    model: Model
    describe: Callable[[str], Description]
    metrics: Metrics
    tracing: "Tracing | None"

    async def reply(self, prompt: Prompt, on_text: Listener, on_reasoning: Listener = ignore) -> Reply:
        step = _step.get(_NO_STEP)
        with self.tracing.model_call(step.conversation_id, prompt) if self.tracing else nullcontext():
            return await self._measure(step, prompt, on_text, on_reasoning)

    async def _measure(self, step: _Step, prompt: Prompt, on_text: Listener, on_reasoning: Listener) -> Reply:
        metrics, started = self.metrics, clock.now()
        first_text: float | None = None
        reply, error = None, None

        def note_first(text: str) -> None:
            nonlocal first_text
            if first_text is None and text:
                first_text = clock.now() - started
                metrics.model_first_token.labels(step.engine).observe(first_text)
            on_text(text)

        try:
            reply = await self.model.reply(prompt, note_first, on_reasoning)
        except ModelError as failure:
            error = failure.code
            if failure.billed:
                metrics.count_usage(step.engine, prompt.agent, failure.billed)
            raise
        except asyncio.CancelledError:
            # The step's timer ends a call in the same way as a cancel or a shutdown.
            late = clock.now() - started > step.model_timeout - TIMER_SLACK_SECONDS
            error = "model_timeout" if late else CANCELLED
            raise
        except Exception:
            error = "internal_error"
            raise
        else:
            metrics.count_usage(step.engine, prompt.agent, reply)
            return reply
        finally:
            metrics.model_calls.labels(step.engine, error or "ok").inc()
            if error and error != CANCELLED:
                model = metrics.label("model", self.describe(prompt.model).name)
                metrics.model_failures.labels(model, error).inc()
            metrics.model_duration.labels(step.engine).observe(clock.now() - started)
            if self.tracing:
                self.tracing.model_ended(prompt, reply, first_text, error)


def _code_of(outcome: Outcome | None) -> str | None:
    if outcome is None or outcome.code is None:
        return None
    return outcome.code if _CODE.fullmatch(outcome.code) else OTHER


def _outcome(error: str | None) -> str:
    if error is None:
        return "succeeded"
    return error if error in (CANCELLED, OUTCOME_UNKNOWN) else "failed"


def _summary(error: str | None, seconds: float) -> dict[str, object]:
    return {"outcome": _outcome(error), "seconds": round(seconds, 3), **({"error": error} if error else {})}
