"""One trace for a turn, whichever processes take its steps. Imported only if tracing is on.

No process can hold a turn's span open, since any of them may die. So the request's `traceparent` is stored
with the turn, and the spans of turns and runs have ids derived from their own. Each process names them as
parents, and the one that commits the end sends the span, dated back to its start.
"""

import asyncio
import hashlib
import logging
import os
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.trace import NonRecordingSpan, Span, SpanContext, SpanKind, StatusCode, TraceFlags
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from engines.loop.gate import Permit
from engines.loop.inputs import UserMessage
from engines.loop.runs import Activity, Run, RunState
from engines.loop.turn import CANCELLED, Ending, Turn
from engines.loop.values import Outcome, Prompt, Reply
from engines.ports import Launcher
from orchestrator.catalog.threads import UserThreads
from orchestrator.model.registry import DEFAULT, Description
from orchestrator.settings.observability import TraceSettings
from orchestrator.telemetry import genai, logs
from orchestrator.telemetry.genai import Attributes
from orchestrator.telemetry.metrics import OTHER

AGENT = "agent-orchestrator"
FLUSH_SECONDS = 2
_W3C = TraceContextTextMapPropagator()


class _Ids(RandomIdGenerator):
    """An id generator that can be told the next id, since the SDK takes none for a span."""

    chosen: SpanContext | None = None

    def generate_span_id(self) -> int:
        return self.chosen.span_id if self.chosen else super().generate_span_id()

    def generate_trace_id(self) -> int:
        return self.chosen.trace_id if self.chosen else super().generate_trace_id()


class Tracing:
    def __init__(self, settings: TraceSettings, describe: Callable[[str], Description], role: str) -> None:
        # It would quote a header that it cannot parse.
        logging.getLogger("opentelemetry.util.re").disabled = True
        about = {
            "service.name": settings.otel_service_name,
            "service.version": version("agent-orchestrator"),
            "service.instance.id": f"{socket.gethostname()}-{os.getpid()}",
            "orchestrator.role": role,
        }
        self._ids = _Ids()
        # Not made the global provider: libraries would then add spans that quote URLs and errors.
        self._provider = TracerProvider(
            resource=Resource.create(about), id_generator=self._ids, shutdown_on_exit=False
        )
        exporter = OTLPSpanExporter(settings.traces_url, headers=settings.headers)
        self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("orchestrator")
        self._content = settings.agent_trace_content
        self._describe = describe

    async def close(self) -> None:
        """Send what is left, but let no receiver hold up the exit."""
        with suppress(TimeoutError):
            await asyncio.wait_for(UserThreads().call(self._provider.shutdown), FLUSH_SECONDS)

    @contextmanager
    def request(
        self, headers: Mapping[str, str], method: str, result: Callable[[], tuple[str, int]]
    ) -> Iterator[None]:
        """Trace an HTTP request. `result` gives the route and the status, once they are known."""
        span = self._tracer.start_span("HTTP", _parent(headers.get("traceparent")), SpanKind.SERVER)
        logged = logs.context_fields.set({"trace_id": _trace_id(span)})
        try:
            with _current(span):
                yield
        finally:
            logs.context_fields.reset(logged)
            route, status = result()
            span.set_attributes({"http.request.method": method, "http.response.status_code": status})
            name = "HTTP" if method == OTHER else method
            if route != OTHER:
                span.set_attribute("http.route", route)
                name = f"{name} {route}"
            span.update_name(name)
            _end(span, str(status) if status >= 500 else None)

    @contextmanager
    def step(self, turn: Turn) -> Iterator[str]:
        """Trace a step, and give the trace's id. The turn's span is current, as the step's can be lost."""
        with _current(self._span_of(turn)) as parent:
            span = self._tracer.start_span("step", attributes=_ids_of(turn))
            try:
                yield _trace_id(parent)
            finally:
                span.end()

    def turn_ended(self, turn: Turn, ending: Ending, ended_at: float, error: str | None) -> None:
        agent = (isinstance(turn.input, UserMessage) and turn.input.agent) or AGENT
        attributes: Attributes = {
            **genai.operation("invoke_agent", turn.conversation_id),
            **genai.usage(ending.usage),
            **_ids_of(turn),
            "gen_ai.agent.name": agent,
            "gen_ai.provider.name": genai.provider_name(self._describe(DEFAULT).provider),
            "orchestrator.saga.id": turn.saga_id,
            "orchestrator.turn.input": turn.input.kind,
        }
        if ending.announced:
            attributes["orchestrator.turn.waits"] = [wait.kind.value for wait in ending.announced]
        span = self._start_as(
            self._span_of(turn), f"invoke_agent {agent}", _parent(turn.trace), turn.accepted_at, attributes
        )
        _end(span, error, ended_at)

    def run_ended(self, turn: Turn, run: Run, ended_at: float, error: str | None) -> None:
        parent = self._span_of(turn)
        attributes: Attributes = {
            **genai.operation("execute_tool", turn.conversation_id),
            "gen_ai.tool.name": run.name,
            "gen_ai.tool.type": "function",
            "orchestrator.run.id": run.id,
            "orchestrator.launcher": run.launcher,
        }
        context = trace.set_span_in_context(parent)
        began = max(run.started_at, turn.accepted_at) if run.thread else run.started_at
        span = self._start_as(_below(parent, run.id), f"execute_tool {run.name}", context, began, attributes)
        if self._content and span.is_recording():
            span.set_attributes(genai.tool_content(run))
        _end(span, error, ended_at)

    def activity(self, turn: Turn, run: Run, activity: Activity) -> None:
        """Send the span of a graph's node, or of a call that the graph made by itself."""
        above, (name, attributes) = self._span_of(turn), genai.activity(turn.conversation_id, activity)
        parent = trace.set_span_in_context(_below(above, activity.parent or run.id))
        span = self._start_as(_below(above, activity.id), name, parent, activity.started_at, attributes)
        if self._content and activity.kind == "tool":
            span.set_attributes(genai.call_content(activity.input, activity.output))
        _end(span, activity.error, activity.ended_at)

    def model_call(self, conversation_id: str, prompt: Prompt) -> AbstractContextManager[Span]:
        """Start a model call's span and make it current, so that the server's own spans go below it."""
        _, provider, model = self._describe(prompt.model)
        attributes = genai.operation("chat", conversation_id)
        attributes["gen_ai.provider.name"] = genai.provider_name(provider)
        if model:
            attributes["gen_ai.request.model"] = model
        name = f"chat {model}" if model else "chat"
        return _current(self._tracer.start_span(name, None, SpanKind.CLIENT, attributes))

    def model_ended(
        self, prompt: Prompt, reply: Reply | None, first_text: float | None, error: str | None
    ) -> None:
        """End the span of the enclosing `model_call`."""
        span = trace.get_current_span()
        span.set_attributes(genai.chat(prompt, reply))
        if first_text is not None:
            span.set_attribute("gen_ai.response.time_to_first_chunk", first_text)
        if self._content and span.is_recording():
            span.set_attributes(genai.chat_content(prompt, reply))
        _end(span, error)

    def _span_of(self, turn: Turn) -> Span:
        """A turn's span, the same in every process. A turn that no request began has a trace of its own."""
        parent = _parent(turn.trace)
        trace_id = trace.get_current_span(parent).get_span_context().trace_id or _derive(turn.id, 16)
        decision = self._provider.sampler.should_sample(parent, trace_id, "invoke_agent").decision
        sampled = decision is Decision.RECORD_AND_SAMPLE
        flags = TraceFlags(TraceFlags.SAMPLED if sampled else TraceFlags.DEFAULT)
        return NonRecordingSpan(SpanContext(trace_id, _derive(turn.id, 8), False, flags))

    def _start_as(self, known: Span, name: str, parent: Context, at: float, attributes: Attributes) -> Span:
        self._ids.chosen = known.get_span_context()
        try:
            return self._tracer.start_span(name, parent, attributes=attributes, start_time=_ns(at))
        finally:
            self._ids.chosen = None


@dataclass(frozen=True)
class TracedLauncher:
    """Makes a run's span current while it starts, so that the tool's own spans can go below it."""

    launcher: Launcher

    async def launch(self, permit: Permit, run: Run) -> Outcome | RunState:
        with _current(_below(trace.get_current_span(), run.id)):
            return await self.launcher.launch(permit, run)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.launcher, name)


def _current(span: Span) -> AbstractContextManager[Span]:
    # An exception's text may quote a credential.
    return trace.use_span(span, record_exception=False, set_status_on_exception=False)


def _end(span: Span, error: str | None, at: float | None = None) -> None:
    if error == CANCELLED:
        span.set_attribute("orchestrator.cancelled", True)
    elif error:
        span.set_attribute("error.type", error)
        span.set_status(StatusCode.ERROR)
    span.end(_ns(at) if at else None)


def _parent(traceparent: str | None) -> Context:
    return _W3C.extract({"traceparent": traceparent} if traceparent else {}, Context())


def _below(parent: Span, key: str) -> Span:
    above = parent.get_span_context()
    return NonRecordingSpan(SpanContext(above.trace_id, _derive(key, 8), False, above.trace_flags))


def _ids_of(turn: Turn) -> Attributes:
    return {"orchestrator.turn.id": turn.id, "orchestrator.engine": turn.engine}


def _trace_id(span: Span) -> str:
    return trace.format_trace_id(span.get_span_context().trace_id)


def _derive(key: str, size: int) -> int:
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=size).digest())


def _ns(seconds: float) -> int:
    return int(seconds * 1e9)
