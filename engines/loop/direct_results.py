"""A tool or agent with `returnDirect` answers by itself: its result is the reply, and no model retells it."""

from engines.loop import structured, takeover
from engines.loop.progress import Quote
from engines.loop.tasks import Stage, Task
from engines.loop.turn import Turn
from engines.loop.waits import WaitKind


def of_round(turn: Turn) -> list[Task]:
    """The round's calls that have ended, if each result can be passed on as it is. Otherwise none."""
    calls = [task for task in turn.frame.tasks if not task.word]
    ended = [task for task in calls if task.stage is not Stage.WAITING]
    # A sub-agent gives one answer, so it cannot pass on a part of its round now and the rest later.
    is_split = not turn.at_top and len(calls) > 1 and len(ended) < len(calls)
    if is_split or (ended and (_needs_the_model(turn) or not all(map(_is_final, ended)))):
        # The calls that wait go on without the others, whose results the model has yet to read.
        for point in (*(point for _, point in turn.progress.waits), *turn.progress.parked.values()):
            for frame in (frame for frame in point.frames if frame.id == turn.frame.id):
                for task in frame.tasks:
                    task.needs_model = True
        return []
    return ended


def pass_on(turn: Turn, tasks: list[Task]) -> str:
    """The results as one text, in the order of the calls. The top frame says them to the user."""
    texts = {task.id: takeover.as_hearsay(task.outcome.text) for task in tasks if task.outcome}
    for run_id, text in texts.items() if turn.at_top else ():
        turn.say(text)
        end = len(takeover.unlabelled(turn.progress.said))
        turn.progress.quotes.append(Quote(run_id, end - len(text), end))
        turn.progress.truncated = False
    return "\n\n".join(filter(None, texts.values()))


def _is_final(task: Task) -> bool:
    if not (task.return_direct and task.outcome and task.outcome.ok) or task.needs_model:
        return False
    return bool(task.outcome.text.strip() or task.outcome.files)


def _needs_the_model(turn: Turn) -> bool:
    """Whether the agent may not reply now, or the client expects JSON or a call to one of its own tools."""
    setup = turn.progress.setup
    if turn.taken_over:
        return True
    if turn.at_top and any(wait.kind is WaitKind.CLIENT_TOOL for wait, _ in turn.progress.waits):
        return True
    must_call = bool(setup.client_tools) and setup.options.get("tool_choice") not in (None, "auto", "none")
    return structured.is_wanted(turn) or (turn.at_top and turn.progress.fresh_setup and must_call)
