"""The model's calls that make, list and cancel schedules and wake-ups. What they change is the step's commit.

A schedule is a standing order in the user's name. So only a saga that the user began can make one, and the
reply tells of it in our words. A firing, a wake-up or an event can only list and cancel in its conversation.
"""

from dataclasses import dataclass, field, replace

from engines.loop import builtin, cron, schedules
from engines.loop.announcements import show
from engines.loop.arguments import INVALID_ARGUMENTS, parse_arguments
from engines.loop.inputs import Input, UserMessage
from engines.loop.progress import Undo
from engines.loop.runs import derive_id
from engines.loop.schedules import Schedule
from engines.loop.tasks import Task
from engines.loop.turn import Turn
from engines.loop.values import Json, Outcome, storable
from engines.loop.waits import Wait, WaitKind

LISTED_CHARS = 300
_NOT_ASKED = Outcome(
    "Only a message from the user can make a schedule, and this work did not begin with one. "
    "If they want one, they can ask again or use the Schedules page.",
    "not_the_user",
)


@dataclass(frozen=True, slots=True)
class Planned:
    schedule: Schedule
    conversation_id: str
    next_at: float
    skipped: str | None = None
    taken_back: bool = False
    """Whether the user has just edited the message that asked for it, or had its reply written again."""


@dataclass(slots=True)
class Plans:
    """The schedules that a turn's caller has made, and the open waits of its conversation."""

    origin: Input
    """What began the turn's saga."""
    schedules: list[Planned] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)
    one_off: bool = False
    """Whether the client named no session, so that no later answer will bring it the firings' replies."""


def carry_out(turn: Turn, tasks: list[Task], plans: Plans, now: float) -> None:
    for task in tasks:
        arguments = parse_arguments(task.call)
        assert isinstance(arguments, dict), "`builtin.start` has checked them"
        if task.call.name == builtin.CREATE_SCHEDULE.name:
            task.settle(_create(turn, task, arguments, plans, now))
        elif task.call.name == builtin.CANCEL_SCHEDULE.name:
            task.settle(_cancel(turn, arguments["id"].strip(), plans))
        else:
            task.settle(_list(turn, plans, now))


def take_back(turn: Turn, undo: Undo, stored: list[str]) -> None:
    """Remove the schedules that a saga made, when it is undone. `stored` lacks those of this step."""
    writes = turn.writes
    for made in (*stored, *(schedule.id for schedule, _ in writes.scheduled)):
        if made not in writes.unscheduled:
            turn.progress.notes = [note for note in turn.progress.notes if made not in note]
            undo.report.append(f"The schedule was NOT kept. (id: {made})")
            writes.unscheduled.append(made)


def _user_asked(turn: Turn, plans: Plans) -> bool:
    """Whether the user's own message began the saga, and no program's has resumed it."""
    is_theirs = isinstance(plans.origin, UserMessage) and plans.origin.setup.decides_in_words
    return is_theirs and turn.progress.setup.decides_in_words


def _in_reach(turn: Turn, plans: Plans) -> tuple[list[Planned], list[Wait]]:
    anywhere = _user_asked(turn, plans)
    found = [each for each in plans.schedules if anywhere or each.conversation_id == turn.conversation_id]
    waits = [*plans.waits, *(wait for wait, _ in turn.progress.waits)]
    return found, [w for w in waits if w.kind is WaitKind.WAKE and w.owner.is_same_person(turn.caller)]


def _create(turn: Turn, task: Task, arguments: Json, plans: Plans, now: float) -> Outcome:
    if not _user_asked(turn, plans):
        return _NOT_ASKED
    limits, key = turn.limits, derive_id("sched", task.id)
    zone, request = arguments.get("time_zone") or limits.time_zone, storable(arguments["request"])
    schedule = Schedule(key, turn.caller, arguments["cron"], zone, request, turn.frame.agent)
    try:
        first = schedules.check(schedule, now, limits.schedule_interval)
    except cron.InvalidSchedule as error:
        return Outcome(str(error), INVALID_ARGUMENTS)
    replaced = [each for each in plans.schedules if each.taken_back]
    kept = [each for each in plans.schedules if not each.taken_back]
    for each in kept:
        if (each.conversation_id, replace(each.schedule, id=schedule.id)) == (turn.conversation_id, schedule):
            return Outcome(f"{each.schedule.id} already does that, so no second one is made.")
    if len(kept) >= limits.max_schedules:
        why = f"The user may have {limits.max_schedules} schedules, so this one is not made."
        return Outcome(why, "too_many_schedules")
    for each in replaced:
        _cancel(turn, each.schedule.id, plans)
    plans.schedules.append(Planned(schedule, turn.conversation_id, first))
    turn.writes.scheduled.append((schedule, first))
    where = " To read its replies, open it on the Schedules page." if plans.one_off else ""
    turn.progress.notes.append(f"Scheduled: {_told(schedule)}{where}")
    lines = [f"{schedule.id} is made, and first fires on {cron.local_time(first, zone)}."]
    # A client that keeps no session asks again in a new conversation, where the first cannot be seen.
    if beside := [_line(turn, each) for each in kept if each.next_at == first]:
        lines += ["These fire then too. If one does the same, tell the user.", *beside]
    return Outcome("\n".join(lines))


def _cancel(turn: Turn, key: str, plans: Plans) -> Outcome:
    found, wake_ups = _in_reach(turn, plans)
    if planned := next((each for each in found if each.schedule.id == key), None):
        plans.schedules.remove(planned)
        turn.writes.unscheduled.append(key)
        turn.progress.notes.append(f"No longer scheduled: {_told(planned.schedule)}")
    elif wake_up := next((each for each in wake_ups if each.id == key), None):
        if wake_up in plans.waits:
            plans.waits.remove(wake_up)
            turn.writes.unscheduled.append(key)
            turn.open_waits[WaitKind.WAKE] = turn.open_waits.get(WaitKind.WAKE, 1) - 1
        turn.progress.waits = [each for each in turn.progress.waits if each[0].id != key]
    else:
        return Outcome(f"Nothing has that id. {builtin.LIST_SCHEDULES.name} gives the ids.", "not_found")
    return Outcome(f"{key} is cancelled.")


def _list(turn: Turn, plans: Plans, now: float) -> Outcome:
    (found, wake_ups), zone = _in_reach(turn, plans), turn.limits.time_zone
    lines = [_line(turn, each) for each in found]
    lines += [
        f"{wait.id}: a wake-up on {cron.local_time(wait.deadline, zone)}: {show(wait.text[:LISTED_CHARS])}"
        for wait in wake_ups
    ]
    listed = "\n".join(lines) or "There are no schedules and no wake-ups."
    return Outcome(f"It is now {cron.local_time(now, zone)}.\n{listed}")


def _line(turn: Turn, planned: Planned) -> str:
    schedule = planned.schedule
    facts = [f"cron {schedule.cron}", f"next on {cron.local_time(planned.next_at, schedule.time_zone)}"]
    facts += [f"last time skipped ({planned.skipped})"] if planned.skipped else []
    facts += ["in another conversation"] if planned.conversation_id != turn.conversation_id else []
    return f"{schedule.id}: {', '.join(facts)}: {show(schedule.request[:LISTED_CHARS])}"


def _told(schedule: Schedule) -> str:
    when = f"{cron.in_words(schedule.cron)} ({schedule.time_zone})"
    return f"`{show(schedule.request)}`. {when}. (id: {schedule.id})"
