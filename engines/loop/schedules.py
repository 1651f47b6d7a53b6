"""A schedule sends its request to a conversation at the times of a cron expression.

Its next time is a deadline on that conversation's `Agenda`. When it has passed, `on_due` says whether a turn
is queued, and when to look again.
"""

from dataclasses import dataclass, replace
from enum import StrEnum

from engines.loop import cron
from engines.loop.inputs import UserMessage
from engines.loop.tasks import RequestOptions
from engines.loop.values import Call, Caller, Content

LONGEST_REQUEST = 10_000
LAPSED_KEPT_SECONDS = 90 * 86400
"""How long a lapsed schedule waits for its maker. Then it ends, so that retention can take its course."""
UNREADABLE_RETRY_SECONDS = 3600


class Skip(StrEnum):
    """Why a schedule's time passed without a turn."""

    LAPSED = "lapsed"
    STILL_RUNNING = "still_running"
    STILL_WAITING = "still_waiting"
    BUDGET_SPENT = "budget_spent"
    UNREADABLE = "unreadable"


@dataclass(frozen=True, slots=True)
class Schedule:
    id: str
    caller: Caller
    cron: str
    time_zone: str
    request: str
    agent: str | None = None
    """The agent that answers in place of the orchestrator."""
    route: Call | None = None
    """A call to make without asking the model, such as to an agent that is launched."""
    name: str | None = None
    """The name of its manifest, if it has one. Its caller is then configuration, and never lapses."""

    def __post_init__(self) -> None:
        # However it was typed, one expression is stored, shown and compared in one form.
        object.__setattr__(self, "cron", " ".join(self.cron.split()))


@dataclass(frozen=True, slots=True)
class Circumstances:
    """What decides whether a schedule that is due fires."""

    maker_seen: bool
    budget_spent: bool
    last_running: bool
    """Whether a turn of the last firing's saga is queued or running."""
    last_waiting: bool
    last_ended_at: float


def check(schedule: Schedule, now: float, least_interval: float = 0) -> float:
    """Give the time of its first firing, or raise `InvalidSchedule`."""
    if not schedule.request.strip():
        raise cron.InvalidSchedule("request", "it is blank. Say what the agent should do each time.")
    if len(schedule.request) > LONGEST_REQUEST or "\0" in schedule.request:
        raise cron.InvalidSchedule("request", f"it is at most {LONGEST_REQUEST:,} characters, with no NUL.")
    return cron.check(schedule.cron, schedule.time_zone, now, least_interval)


def on_due(schedule: Schedule, due: float, found: Circumstances, now: float) -> tuple[Skip | None, float]:
    """Why it does not fire, if so, and its next time. That counts from now, so an outage costs one firing."""
    try:
        following = cron.next_after(schedule.cron, schedule.time_zone, now)
        # A time that passed during the last firing is not made up for. One that passed since then is.
        overran = found.last_ended_at > due and following == cron.next_after(
            schedule.cron, schedule.time_zone, found.last_ended_at
        )
    except cron.InvalidSchedule:  # As when this machine lacks the time zone.
        following = None
    if following is None:
        return Skip.UNREADABLE, now + UNREADABLE_RETRY_SECONDS
    reasons = {
        Skip.LAPSED: not (schedule.name or found.maker_seen),
        Skip.STILL_WAITING: found.last_waiting,
        Skip.STILL_RUNNING: found.last_running or overran,
        Skip.BUDGET_SPENT: found.budget_spent,
    }
    return next((reason for reason, holds in reasons.items() if holds), None), following


def has_ended(skip: Skip | None, since: float, now: float) -> bool:
    return skip is Skip.LAPSED and now - since > LAPSED_KEPT_SECONDS


def message_of(schedule: Schedule) -> UserMessage:
    """A firing's input. It is queued as it stands, so it never answers a wait."""
    setup = RequestOptions(streamed=False, decides_in_words=False)
    message = UserMessage(schedule.request, setup, agent=schedule.agent, route=schedule.route)
    return replace(message, schedule=schedule.id, time_zone=schedule.time_zone)


def as_read(said: UserMessage, sent_at: float) -> Content:
    """A message as the model reads it. The mark is not in the system prompt, which would lose its cache."""
    if said.schedule is None:
        return "" if said.content is None else said.content
    when = cron.local_time(sent_at, said.time_zone)
    mark = f"(Sent by the schedule {said.schedule} on {when}. Do it now; the user reads your reply later.)"
    return f"{said.content}\n\n{mark}"
