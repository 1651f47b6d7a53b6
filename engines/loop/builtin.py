"""The tools that belong to the loop itself. Their names hold underscores, unlike a catalog's."""

from contextlib import suppress
from datetime import datetime

from engines.loop import cron
from engines.loop.arguments import INVALID_ARGUMENTS, parse_arguments
from engines.loop.tasks import Stage, Task
from engines.loop.turn import Turn
from engines.loop.values import Json, Outcome, ToolSpec
from engines.loop.waiting import TOO_MANY_WAITS, count_open, open_wait
from engines.loop.waits import WaitKind

MAX_WAKE_UPS = 25
LEAST_DELAY_SECONDS = 1
WAKE_UP_BURST = 10
WAKE_UP_INTERVAL_SECONDS = 60
"""After a burst, a conversation is granted one wake-up in this time. One that comes too soon is put off."""


def _spec(name: str, description: str, optional: tuple[str, ...] = (), **properties: Json) -> ToolSpec:
    required = [each for each in properties if each not in optional]
    return ToolSpec(name, description, {"type": "object", "properties": properties, "required": required})


ASK_USER = _spec(
    "ask_user",
    "Ask the user a question that you cannot go on without. The answer comes as the result.",
    question={"type": "string"},
)
WAKE_ME_LATER = _spec(
    "wake_me_later",
    "Return to this conversation later by yourself, to follow something up. Give seconds or at.",
    ("seconds", "at"),
    seconds={"type": "number", "description": "How long from now. A day is 86400."},
    at={"type": "string", "description": "A date and time: YYYY-MM-DDTHH:MM, local or with a UTC offset."},
    note={"type": "string", "description": "What to do then."},
)
CREATE_SCHEDULE = _spec(
    "create_schedule",
    "Do something at regular times from now on. Only when the user asks for that.",
    ("time_zone",),
    cron={"type": "string", "description": "Weekdays at nine is 0 9 * * 1-5."},
    time_zone={"type": "string", "description": "Such as Europe/Paris, if the user names one."},
    request={"type": "string", "description": "The message that you will be sent each time."},
)
LIST_SCHEDULES = _spec("list_schedules", "List the user's schedules and your wake-ups, and tell the time.")
CANCEL_SCHEDULE = _spec("cancel_schedule", "Cancel a schedule or a wake-up.", id={"type": "string"})
ABOUT_SCHEDULES = CREATE_SCHEDULE, LIST_SCHEDULES, CANCEL_SCHEDULE
ASK_FOR_PERSON = _spec(
    "ask_for_person",
    "Ask for a person from the team to take over, if the user wants one or you cannot help.",
    reason={"type": "string", "description": "What the person is needed for, in a sentence."},
)
PERSON_ASKED = (
    "The team has been asked. Nobody may be free soon, so tell the user that you have asked, promise no "
    "time, and go on helping until a person takes over."
)
SEARCH_TOOLS = _spec(
    "search_tools",
    "There are more tools than those listed. Search them; the ones found can then be called.",
    query={"type": "string", "description": "What you need to do."},
)


def on_offer(turn: Turn, *, searchable: bool) -> tuple[ToolSpec, ...]:
    # The top frame asks by answering, and only it has anyone to return to.
    own = (ASK_USER,) if not turn.at_top else _for_later(turn) if turn.limits.wakeups else ()
    person = (ASK_FOR_PERSON,) if turn.at_top and turn.limits.ask_for_person else ()
    return (*own, *person, SEARCH_TOOLS) if searchable else (*own, *person)


def _for_later(turn: Turn) -> tuple[ToolSpec, ...]:
    # A client may well have a tool with one of these names, and keeps it.
    left_out = {spec.name for spec in turn.progress.setup.client_tools}
    if not turn.limits.max_schedules:
        left_out.add(CREATE_SCHEDULE.name)
    return WAKE_ME_LATER, *(spec for spec in ABOUT_SCHEDULES if spec.name not in left_out)


def start(turn: Turn, task: Task, spec: ToolSpec, now: float) -> None:
    arguments = parse_arguments(task.call)
    if isinstance(arguments, Outcome):
        task.settle(arguments)
    elif wrong := [
        name
        for name, schema in spec.parameters["properties"].items()
        if (name in spec.parameters["required"] or arguments.get(name))
        and not _fits(arguments.get(name), schema)
    ]:
        task.settle(Outcome(f"Missing, empty or of the wrong type: {', '.join(wrong)}.", INVALID_ARGUMENTS))
    elif spec is ASK_USER:
        ask(turn, task, arguments["question"], now)
    elif spec is WAKE_ME_LATER:
        if isinstance(seconds := _delay(turn, arguments, now), Outcome):
            task.settle(seconds)
        else:
            _wake_later(turn, task, seconds, arguments["note"], now)
    elif spec is ASK_FOR_PERSON:
        turn.writes.person_wanted = arguments["reason"]
        task.settle(Outcome(PERSON_ASKED))
    else:
        task.stage = Stage.SEARCHING


def ask(turn: Turn, task: Task, question: str, now: float) -> None:
    open_wait(turn, task, WaitKind.QUESTION, now, text=question)


def search_text(task: Task) -> str:
    arguments = parse_arguments(task.call)
    return str(arguments["query"]) if isinstance(arguments, dict) else ""


def on_found(task: Task, found: tuple[ToolSpec, ...]) -> None:
    task.revealed = tuple(spec.name for spec in found)
    task.settle(
        Outcome("\n".join(f"{spec.name}: {spec.description}" for spec in found) or "No tool matches.")
    )


def _fits(value: object, schema: Json) -> bool:
    if schema["type"] == "string":
        return isinstance(value, str) and bool(value.strip())
    return isinstance(value, int | float) and not isinstance(value, bool)


def _delay(turn: Turn, arguments: Json, now: float) -> float | Outcome:
    # A wake-up does not move the silence deadline, so an agent cannot keep itself alive for ever.
    most, zone = turn.silence_deadline - now, turn.limits.time_zone
    seconds: float = arguments.get("seconds") or 0
    if not (at := arguments.get("at")):
        why = f"seconds must be above 0 and below {max(most, 0):.0f}."
    elif seconds:
        return Outcome("Give seconds or at, not both.", INVALID_ARGUMENTS)
    else:
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(at.strip())
            seconds = moment.replace(tzinfo=moment.tzinfo or cron.zone_named(zone)).timestamp() - now
        first, last = (cron.local_time(each, zone) for each in (now, turn.silence_deadline))
        why = f"at must be written as YYYY-MM-DDTHH:MM, and lie between now, which is {first}, and {last}."
    return seconds if 0 < seconds < most else Outcome(why, INVALID_ARGUMENTS)


def _wake_later(turn: Turn, task: Task, seconds: float, note: str, now: float) -> None:
    paid_until = max(turn.memory.wake_ups_paid_until, now) + WAKE_UP_INTERVAL_SECONDS
    due = max(now + max(seconds, LEAST_DELAY_SECONDS), paid_until - WAKE_UP_BURST * WAKE_UP_INTERVAL_SECONDS)
    if count_open(turn, WaitKind.WAKE) >= MAX_WAKE_UPS or due >= turn.silence_deadline:
        why = "Too many wake-ups have been asked for, so this one is not set. Answer the user now."
        task.settle(Outcome(why, TOO_MANY_WAITS))
        return
    open_wait(turn, task, WaitKind.WAKE, now, due - now, text=note)
    if task.stage is Stage.WAITING:
        turn.memory.wake_ups_paid_until, turn.writes.memory = paid_until, True
        when = datetime.fromtimestamp(due, cron.zone_named(turn.limits.time_zone)).isoformat("T", "seconds")
        task.settle(Outcome(f"You will be woken at {when}. Answer the user now."))
