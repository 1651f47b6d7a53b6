"""An approver may change a call's arguments. Here the call takes them, and the model and the user are told.

The model's own message is never rewritten, since its provider may have signed it. The result says what ran.
"""

from dataclasses import replace

from engines.loop.announcements import show
from engines.loop.arguments import call_with, is_json, parse_arguments
from engines.loop.tasks import Task
from engines.loop.turn import Turn
from engines.loop.values import Json, Outcome
from engines.loop.waits import Wait

NOTICE = "The approver changed this call before approving it. Do not repeat it to make up the difference."
NOTICE_FIELD = "approver_notice"
MAX_TOLD_CHANGES = 10
MAX_TOLD_CHARS = 200


def is_same(one: object, other: object) -> bool:
    """Whether two JSON values are equal. 1 and 1.0 are, since many clients cannot tell; 1 and true aren't."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(is_same(value, other[name]) for name, value in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(is_same, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and one == other


def changed(before: Json, after: Json) -> list[str]:
    """The names of the arguments that were changed, added or removed."""
    both = before.keys() & after.keys()
    return [name for name in before | after if name not in both or not is_same(before[name], after[name])]


def apply(turn: Turn, task: Task, wait: Wait) -> None:
    """Give a task the arguments with which its wait was approved, if they are not its own."""
    if wait.original is None:
        return
    # A call whose credential had expired is approved a second time.
    task.original = wait.original if task.original is None else task.original
    task.call = call_with(task.call.id, task.call.name, wait.arguments)
    turn.progress.notes.append(_for_the_user(wait.tool, wait.original, wait.arguments))


def notice(task: Task) -> str:
    """The line that goes before the result of an edited call. There, no shortening of the result loses it."""
    if task.original is None or isinstance(arguments := parse_arguments(task.call), Outcome):
        return ""
    names = changed(task.original, arguments)
    given = {name: arguments[name] for name in names if name in arguments}
    parts = [f"New values: {show(given)}."] if given else []
    parts += [f"{show(name)} was removed." for name in names if name not in given]
    return " ".join([NOTICE, *parts]) + "\n" if names else ""


def without_notice(result: str) -> str:
    return result.partition("\n")[2] if result.startswith(NOTICE) else result


def answer_for(task: Task) -> Outcome:
    """The outcome of a task, as the agent that asked for it is given it."""
    assert task.word and task.outcome
    if task.word.is_approval or not (told := notice(task)):
        return task.outcome
    text = task.outcome.text
    if not (task.outcome.ok and is_json(text)):
        return replace(task.outcome, text=told + text)
    # The agent's code may parse it, and would otherwise fail on a call that has taken effect.
    if (whole := text.strip()).startswith("{"):
        rest = whole[1:].lstrip()
        text = f'{{"{NOTICE_FIELD}": {show(told.strip())}{"" if rest == "}" else ", "}{rest}'
    return replace(task.outcome, text=text)


def _for_the_user(tool: str, before: Json, after: Json) -> str:
    def change(name: str) -> str:
        label = _code(show(name)[1:-1])
        if name not in after:
            return f"{label} was removed"
        was = f", not {_code(show(before[name]))}" if name in before else ""
        return f"{label} is {_code(show(after[name]))}{was}"

    names = changed(before, after)
    more = [f"and {len(names) - MAX_TOLD_CHANGES} more"] if names[MAX_TOLD_CHANGES:] else []
    return (
        f"`{tool}` was approved with changes: {'; '.join([*map(change, names[:MAX_TOLD_CHANGES]), *more])}."
    )


def _code(text: str) -> str:
    return f"`{text}`" if len(text) <= MAX_TOLD_CHARS else f"`{text[:MAX_TOLD_CHARS]}…`"
