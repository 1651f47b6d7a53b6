"""What one process remembers of a run's messages."""

from dataclasses import dataclass, field

from bridge import events, protocol
from engines.loop.runs import Run
from orchestrator.runners.narration import Narrator
from orchestrator.runners.remote.tracked import TrackedRun

_CACHED_SEQS = 2048


@dataclass(slots=True)
class RunCache:
    """A cache for one run. Without it the store still drops every duplicate that matters."""

    narrator: Narrator
    tracked: TrackedRun | None = None
    handled: dict[tuple[str, int], None] = field(default_factory=dict)
    """The messages seen, oldest first. All are kept, since a repeat can follow higher numbers."""
    requests: dict[int, tuple[int, int]] = field(default_factory=dict)
    """The hashes of each question's or call's content and `ts`, as last seen."""
    stamped_at: float = 0
    saw_final: bool = False
    run: Run | None = None
    """The run as it was at `read_at`."""
    read_at: float = 0

    def was_handled(self, seq: int, body: protocol.Up | events.ToolEvent) -> bool:
        return _identity(seq, body) in self.handled

    def note(self, seq: int, body: protocol.Up | events.ToolEvent) -> None:
        final = isinstance(body, protocol.Reply) and body.final
        self.saw_final |= final or isinstance(body, protocol.Failed | events.Succeeded | events.Failed)
        self.handled[_identity(seq, body)] = None
        if len(self.handled) > _CACHED_SEQS:
            del self.handled[next(iter(self.handled))]

    def is_asked_again(self, message: protocol.Numbered[protocol.Up]) -> bool:
        """Whether this repeats a request with a new `ts`, as an agent does that still awaits the answer."""
        body = message.body
        if not (isinstance(body, protocol.ToolCall) or (isinstance(body, protocol.Reply) and not body.final)):
            return False
        content, ts = hash(repr(body)), hash(message.ts)
        first_content, last_ts = self.requests.get(message.seq, (content, ts))
        self.requests[message.seq] = first_content, ts
        if len(self.requests) > _CACHED_SEQS:
            del self.requests[next(iter(self.requests))]
        return content == first_content and ts != last_ts and self.was_handled(message.seq, body)


def _identity(seq: int, body: protocol.Up | events.ToolEvent) -> tuple[str, int]:
    """A message's identity. A tool numbers events for each `job_id`, and a wrapper script has its own."""
    return (body.job_id[:64] if isinstance(body, events.ToolEvent) else "", seq)
