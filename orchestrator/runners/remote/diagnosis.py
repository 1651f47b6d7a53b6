"""Decides when a run that has given no outcome never will, and says why."""

from dataclasses import dataclass
from enum import Enum

from engines.loop.runs import OUTCOME_UNKNOWN
from orchestrator.runners.remote.backend import Phase, RunStatus
from orchestrator.runners.remote.tracked import RunKind, TrackedRun

_CLOCK_SLACK = 1.0
_PENDING_SLACK = 60.0
_UNHEARD = "nothing came from it, so perhaps it never started"


class Cause(Enum):
    NEVER_STARTED = "never started"
    SILENT = "went silent"
    DEADLINE = "passed its deadline"
    EXITED = "exited without a reply"
    DELETED = "was deleted before it replied"


@dataclass(frozen=True, slots=True)
class Timeouts:
    start_seconds: float
    idle_seconds: float


@dataclass(frozen=True, slots=True)
class Diagnosis:
    cause: Cause
    detail: str = ""
    code: str = OUTCOME_UNKNOWN

    def text(self, name: str) -> str:
        """The failure's text. Its first line is for the user too, and the rest is what the run printed."""
        first, _, printed = self.detail.strip().partition("\n")
        detail = f" ({first.rstrip('.')})" if first else ""
        return f'"{name}" {self.cause.value}{detail}.\n{printed}'.strip()


def credible(status: RunStatus | None, tracked: TrackedRun) -> RunStatus | None:
    """The status, or None if it says that a run never started although we have heard from it."""
    return None if status and status.unstarted and tracked.heard_at is not None else status


def diagnose(
    tracked: TrackedRun,
    status: RunStatus | None,
    listening_since: float | None,
    now: float,
    timeouts: Timeouts,
) -> Diagnosis | None:
    """Why the run is dead, if it is. `status` or `listening_since` is None if it cannot be seen or heard."""
    if tracked.launched_at is None:
        return None
    status = credible(status, tracked)
    deadline = _began(tracked.launched_at, status) + tracked.timeout
    unheard = _UNHEARD if tracked.heard_at is None else ""
    why = status.message if status and unheard else ""
    too_long = Diagnosis(Cause.DEADLINE, _joined(f"{tracked.timeout} s", unheard, why))
    if status and status.certain:
        return Diagnosis(Cause.NEVER_STARTED, status.message, "launch_failed")
    overdue = too_long if now >= deadline else None
    if listening_since is None:
        # Its reply may be waiting in the broker.
        return overdue and Diagnosis(Cause.DEADLINE, f"{tracked.timeout} s, while NATS could not be reached")
    if status and status.phase is Phase.ABSENT:
        return overdue or Diagnosis(Cause.DELETED)
    if status and status.unstarted:
        return Diagnosis(Cause.NEVER_STARTED, status.message)
    if status and status.phase.finished:
        if (status.since or now) >= deadline - _CLOCK_SLACK and status.phase is Phase.FAILED:
            return too_long
        return Diagnosis(Cause.EXITED, _joined(unheard, status.message))
    if tracked.ended is not None:
        return Diagnosis(Cause.EXITED, f"it ended its session: {tracked.ended}")
    return overdue or _diagnose_silence(tracked, status, listening_since, now, timeouts)


def _began(launched_at: float, status: RunStatus | None) -> float:
    """When the run's time began to count. The wait for a controller does not count."""
    if status and status.phase is Phase.PENDING:
        return launched_at + _PENDING_SLACK
    return max(launched_at, status.since or 0) if status and status.phase is Phase.RUNNING else launched_at


def _diagnose_silence(
    tracked: TrackedRun, status: RunStatus | None, listening_since: float, now: float, timeouts: Timeouts
) -> Diagnosis | None:
    launched_at = tracked.launched_at or 0
    # Only the time in which we were listening counts against a run.
    quiet_for = now - max(launched_at, listening_since, tracked.heard_at or 0, tracked.excused_at or 0)
    pending = status is not None and status.phase is Phase.PENDING
    if tracked.heard_at is None:
        # A tool need say nothing until it is done, and we may have missed an agent's `ready`.
        expected = pending or (tracked.kind is not RunKind.JOB and listening_since <= launched_at)
        if expected and quiet_for >= timeouts.start_seconds:
            why = f"; {status.message}" if status and status.message else ""
            return Diagnosis(
                Cause.NEVER_STARTED, f"nothing came from it in {timeouts.start_seconds:g} s{why}"
            )
        if quiet_for < timeouts.start_seconds:
            return None
    if tracked.kind is not RunKind.JOB and quiet_for >= timeouts.idle_seconds:
        doubt = ", or perhaps it never started" if tracked.heard_at is None else ""
        return Diagnosis(Cause.SILENT, f"nothing came from it for {timeouts.idle_seconds:g} s{doubt}")
    return None


def _joined(*details: str) -> str:
    return "; ".join(filter(None, details))
