"""The tools that belong to the loop itself. Their names hold underscores, unlike a catalog's."""

from datetime import UTC, datetime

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


def _spec(name: str, description: str, **properties: Json) -> ToolSpec:
    return ToolSpec(
        name, description, {"type": "object", "properties": properties, "required": [*properties]}
    )


ASK_USER = _spec(
    "ask_user",
    "Ask the user a question that you cannot go on without. The answer comes as the result.",
    question={"type": "string"},
)
WAKE_ME_LATER = _spec(
    "wake_me_later",
    "Return to this conversation later by yourself, to follow something up.",
    seconds={"type": "number", "description": "How long from now. A day is 86400."},
    note={"type": "string", "description": "What to do then."},
)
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
    own = (ASK_USER,) if not turn.at_top else (WAKE_ME_LATER,) if turn.limits.wakeups else ()
    person = (ASK_FOR_PERSON,) if turn.at_top and turn.limits.ask_for_person else ()
    return (*own, *person, SEARCH_TOOLS) if searchable else (*own, *person)


def start(turn: Turn, task: Task, spec: ToolSpec, now: float) -> None:
    arguments = parse_arguments(task.call)
    if isinstance(arguments, Outcome):
        task.settle(arguments)
    elif wrong := [
        name
        for name, schema in spec.parameters["properties"].items()
        if not _fits(arguments.get(name), schema)
    ]:
        task.settle(Outcome(f"Missing, empty or of the wrong type: {', '.join(wrong)}.", INVALID_ARGUMENTS))
    elif spec is ASK_USER:
        ask(turn, task, arguments["question"], now)
    elif spec is WAKE_ME_LATER:
        _wake_later(turn, task, arguments["seconds"], arguments["note"], now)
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


def _wake_later(turn: Turn, task: Task, seconds: float, note: str, now: float) -> None:
    # Only a message moves the silence deadline, so an agent cannot keep itself alive for ever.
    most = turn.silence_deadline - now
    if not 0 < seconds < most:
        task.settle(Outcome(f"seconds must be above 0 and below {max(most, 0):.0f}.", INVALID_ARGUMENTS))
        return
    paid_until = max(turn.memory.wake_ups_paid_until, now) + WAKE_UP_INTERVAL_SECONDS
    due = max(now + max(seconds, LEAST_DELAY_SECONDS), paid_until - WAKE_UP_BURST * WAKE_UP_INTERVAL_SECONDS)
    if count_open(turn, WaitKind.WAKE) >= MAX_WAKE_UPS or due >= turn.silence_deadline:
        why = "Too many wake-ups have been asked for, so this one is not set. Answer the user now."
        task.settle(Outcome(why, TOO_MANY_WAITS))
        return
    open_wait(turn, task, WaitKind.WAKE, now, due - now, text=note)
    if task.stage is Stage.WAITING:
        turn.memory.wake_ups_paid_until, turn.writes.memory = paid_until, True
        when = datetime.fromtimestamp(due, UTC).isoformat(timespec="seconds")
        task.settle(Outcome(f"You will be woken at {when}. Answer the user now."))
