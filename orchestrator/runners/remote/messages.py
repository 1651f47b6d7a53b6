"""Turns what runs say into reports, in whatever order and however often it arrives.

Every process hears every message, so each write here can be repeated.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

from prometheus_client import CollectorRegistry, Counter

from bridge import events, protocol
from bridge.wire import BadMessage
from engines import clock
from engines.loop.runs import AgentRequest, Run
from engines.loop.values import Outcome
from orchestrator.conversations.run_reports import RunReports
from orchestrator.runners.narration import Narrator
from orchestrator.runners.remote.downlink import Downlink
from orchestrator.runners.remote.run_cache import RunCache
from orchestrator.runners.remote.tracked import RunKind, TrackedRun
from orchestrator.runners.remote.tracker import Tracker
from orchestrator.runners.results import MAX_TOKEN_BYTES, Results, can_be_passed

log = logging.getLogger(__name__)

MAX_REQUESTS = 10_000
MAX_OPEN_REQUESTS = 256
MAX_OPEN_QUESTIONS = 8
"""The protocol allows one, but an agent may give up on a question and ask another."""
_CACHED_RUNS = 1024
_STAMP_SECONDS = 0.5
_BURST_SECONDS = 0.02
"""The time within which progress messages share one read of their run."""
_LAG_SECONDS = 5
_NARRATION = (
    protocol.ProgressMessage,
    protocol.Warned,
    protocol.TunnelEvent,
    events.Progressed,
    events.Warned,
)


class DroppedMessages:
    """Counts and logs the messages that we drop."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._counter = Counter(
            "orchestrator_bridge_bad_messages",
            "Messages from pod agents and tool Jobs that were dropped.",
            ["reason"],
            registry=registry,
        )
        # A run that repeats a fault is counted every time, and logged once.
        self._log_once = lru_cache(1024)(self._log)

    def note(self, run_id: str, reason: str, detail: str) -> None:
        self._counter.labels(reason).inc()
        self._log_once(run_id[:64], reason, detail)

    @staticmethod
    def _log(run_id: str, reason: str, detail: str) -> None:
        # Re-offers are part of the protocol.
        level = logging.INFO if reason == "duplicate" else logging.WARNING
        log.log(level, "Dropped a message from run %r (%s): %s.", run_id, reason, detail)


@dataclass
class RunMessageHandler:
    reports: RunReports
    tracker: Tracker
    downlink: Downlink | None
    results: Results
    narrator: Callable[[], Narrator]
    dropped: DroppedMessages

    def __post_init__(self) -> None:
        self._cache = lru_cache(_CACHED_RUNS)(lambda _: RunCache(self.narrator()))

    async def from_agent(self, run_id: str, data: bytes) -> None:
        tracked = await self._tracked(run_id)
        if tracked is None or tracked.kind is RunKind.JOB:
            # Never acknowledged: it may be another orchestrator's.
            self.dropped.note(run_id, "unknown_run", "no such agent was launched from here")
            return
        try:
            message = protocol.parse_up(data)
        except BadMessage as bad:
            self.dropped.note(run_id, bad.reason, str(bad))
            if self.downlink and (call_id := protocol.call_id_in(data)) is not None:
                await self.downlink.refuse(run_id, call_id, f"malformed: {bad}")
            return
        if self._cache(run_id).is_asked_again(message):
            await self.tracker.mark_lost(run_id, message.seq)
        elif run := await self._admit(run_id, message.seq, message.body):
            if run.outcome is None:
                await self._on_agent_message(run, tracked.kind, message.seq, message.body)
            else:
                await self._on_late_message(run, message.body)
            self._cache(run_id).note(message.seq, message.body)
        if self.downlink and isinstance(message.body, protocol.Reply | protocol.Failed):
            # Only after the commit: an acknowledged reply is never offered again.
            await self.downlink.acknowledge(run_id, message.seq)

    async def from_tool(self, run_id: str, data: bytes) -> None:
        """Handle a tool's event on NATS, which nobody signs."""
        tracked = await self._tracked(run_id)
        if tracked is None or tracked.kind is not RunKind.JOB or tracked.callback_key:
            self.dropped.note(run_id, "unknown_run", "no such tool was told to report on NATS")
            return
        try:
            await self.on_tool_event(run_id, events.parse_event(data), by_callback=False)
        except BadMessage as bad:
            self.dropped.note(run_id, bad.reason, str(bad))

    async def on_tool_event(self, run_id: str, event: events.ToolEvent, *, by_callback: bool) -> None:
        run, cache = await self._admit(run_id, event.seq, event), self._cache(run_id)
        if run is None:
            return
        if run.outcome is not None:
            self._note_late(run)
        elif isinstance(event, events.Succeeded):
            is_string = isinstance(event.result, str)
            await self._conclude(run, await self.results.success(run, event.text, is_string=is_string))
        elif isinstance(event, events.Failed):
            await self._conclude(run, await self.results.failure(run, event.code, event.message))
        elif isinstance(event, events.Progressed | events.Warned):
            await cache.narrator.status(run, event.text, pass_on=by_callback)
        cache.note(event.seq, event)

    async def _tracked(self, run_id: str) -> TrackedRun | None:
        """The run's record. It is cached, so read only the fields that never change."""
        if tracked := self._cache(run_id).tracked or await self.tracker.get(run_id):
            self._cache(run_id).tracked = tracked
        return tracked

    async def _admit(self, run_id: str, seq: int, body: protocol.Up | events.ToolEvent) -> Run | None:
        cache = self._cache(run_id)
        if cache.was_handled(seq, body):
            self.dropped.note(run_id, "duplicate", "it was handled before")
            return None
        if clock.now() >= cache.stamped_at + _STAMP_SECONDS:
            await self.tracker.update(run_id, heard_at=clock.now())
            cache.stamped_at = clock.now()
        # Anything else can change the run, so the message after it reads it again.
        narration = isinstance(body, _NARRATION)
        if not narration or time.monotonic() >= cache.read_at + _BURST_SECONDS:
            cache.run = await self.reports.get(run_id)
            cache.read_at = time.monotonic() if narration else 0
        if cache.run is None:
            self.dropped.note(run_id, "unknown_run", "its conversation was erased")
        return cache.run

    async def _on_agent_message(self, run: Run, kind: RunKind, seq: int, body: protocol.Up) -> None:
        cache, mask = self._cache(run.id), self.results.secrets.mask
        if isinstance(body, protocol.Reply | protocol.Failed):
            await cache.narrator.flush(run)
        match body:
            case protocol.ProgressMessage(stage=protocol.REMOTE_CONTROL_URL):
                await self._set_url(run, await mask(run, body.message.strip()))
            case protocol.ProgressMessage(stage=protocol.AGENT_TEXT):
                await cache.narrator.write(run, body.message)
            case protocol.ProgressMessage():
                await cache.narrator.status(run, body.message)
            case protocol.Warned():
                await cache.narrator.status(run, f"Warning: {body.message}")
            case protocol.Reply(final=True):
                await self._conclude(run, await self._answer(run, kind, body))
            case protocol.Reply() if kind is RunKind.AGENT_TOOL:
                asked = f"The agent behind this tool asked a question, which a tool may not: {body.message}"
                await self.reports.finish(run.id, await self.results.failure(run, "agent_asked", asked))
            case protocol.Reply():
                await self.tracker.asked(run.id, seq)
                await self._ask(AgentRequest(run.id, seq, "question", await self._text(run, body.message)))
            case protocol.Failed():
                await self._conclude(run, await self.results.failure(run, body.code, body.message))
            case protocol.ToolCall():
                text, tool = await mask(run, body.input), await mask(run, body.tool)
                await self._ask(AgentRequest(run.id, seq, "tool_call", text, tool, body.callId))
            case protocol.SessionEnded():
                await self.tracker.update(run.id, ended=await self._text(run, body.reason))

    async def _ask(self, request: AgentRequest) -> None:
        if excess := await self._excess(request):
            # The run ends. If only the call were refused, a process that counted later could still run it.
            stopped = Outcome(
                f"The agent was stopped, because it had more than {excess}.", "too_many_requests"
            )
            await self.reports.finish(request.run_id, stopped)
        else:
            await self.reports.add_request(request)

    async def _excess(self, request: AgentRequest) -> str | None:
        """The limit that this request would pass."""
        run_id, seq = request.run_id, request.seq
        others, unanswered = await self.tracker.count_requests(run_id, but=seq)
        if others >= MAX_REQUESTS:
            return f"{MAX_REQUESTS:,} questions and tool calls"
        if unanswered >= MAX_OPEN_REQUESTS:
            return f"{MAX_OPEN_REQUESTS} questions and tool calls open at once"
        asks = request.kind == "question"
        if asks and await self.tracker.count_open_questions(run_id, but=seq) >= MAX_OPEN_QUESTIONS:
            return f"{MAX_OPEN_QUESTIONS} questions open at once"
        return None

    async def _on_late_message(self, run: Run, body: protocol.Up) -> None:
        if self.downlink and isinstance(body, protocol.ToolCall):
            await self.downlink.refuse(run.id, body.callId, "The run has ended.")
        if isinstance(body, protocol.ProgressMessage | protocol.Reply | protocol.Failed | protocol.ToolCall):
            self._note_late(run)

    def _note_late(self, run: Run) -> None:
        # A process that is a little behind another hears all of a run's last words after its end.
        if self._cache(run.id).saw_final or clock.now() >= (run.finished_at or 0) + _LAG_SECONDS:
            self.dropped.note(run.id, "late", "the run had already ended")

    async def _answer(self, run: Run, kind: RunKind, reply: protocol.Reply) -> Outcome:
        if kind is RunKind.AGENT_TOOL:
            return await self.results.success(run, reply.message)
        token = await self.results.secrets.mask(run, reply.result) if isinstance(reply.result, str) else ""
        return Outcome(await self._text(run, reply.message), continuation=token)

    async def _text(self, run: Run, text: str) -> str:
        """The text masked, and then cut to size."""
        return (await self.results.success(run, text, is_string=False)).text

    async def _set_url(self, run: Run, url: str) -> None:
        # Clients make a link of it.
        if url.lower().startswith(("http://", "https://")) and len(url) <= 2000:
            await self.reports.set_url(run.id, url)
            await self._cache(run.id).narrator.status(run, f"Follow the session at {url}")
        else:
            self.dropped.note(run.id, "malformed", "its session link is not an http(s) URL")

    async def _conclude(self, run: Run, outcome: Outcome) -> None:
        if not can_be_passed(outcome.continuation):
            self.dropped.note(run.id, "oversized", f"its continuation is over {MAX_TOKEN_BYTES} bytes")
            outcome = replace(outcome, continuation="")
        await self.tracker.update(run.id, concluded=True)
        await self.reports.finish(run.id, outcome)
