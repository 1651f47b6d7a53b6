"""Sub-agents work side by side, each in a frame of its own. Here is when one begins, and what they share."""

from engines.loop.tasks import Frame, ModelState, Stage, Task
from engines.loop.turn import Turn
from engines.loop.values import Message


def begin_next(turn: Turn) -> bool:
    """Give the round's next sub-agent its frame. False if there is none, or no room for it."""
    frames = turn.progress.frames
    if not (delegated := [task for task in turn.frame.tasks if task.stage is Stage.DELEGATED]):
        return False
    begun = {frame.id for frame in frames}
    if (task := next((task for task in delegated if task.id not in begun), None)) is None:
        return False
    # An agent that waits for sub-agents lends its place to the first, so nesting cannot deadlock.
    parents = [frame for frame in frames if any(each.id in begun for each in frame.tasks)]
    if turn.frame in parents and len(frames) - len(parents) >= turn.limits.parallel_agents:
        return False
    turn.progress.has_siblings |= len(delegated) > 1
    known = ModelState(unavailable=dict(turn.model_state.unavailable))
    turn.focus = Frame(task.id, task.agent, task.max_steps, model_state=known)
    frames.append(turn.focus)
    turn.record(Message("user", task.goal))
    return True


def must_queue(turn: Turn, task: Task) -> bool:
    """Whether another frame's run has the thread or the continuation that this call is to go on from."""
    if task.stage is not Stage.ASKED or turn.progress.undo:
        return False
    if task.uses not in turn.memory.threads and task.uses not in turn.memory.continuations:
        return False
    others = (each for frame in turn.progress.frames if frame is not turn.frame for each in frame.tasks)
    return any(each.stage is Stage.LAUNCHED and each.uses == task.uses for each in others)


def order_waits(turn: Turn) -> None:
    """Put the waits that come from this round in the order of its calls, whichever sub-agent asked first."""
    waits, tasks = turn.progress.waits, turn.frame.tasks
    if not (waits and any(task.stage is Stage.WAITING and task.is_sub_agent for task in tasks)):
        return
    places = {task.id: place for place, task in enumerate(tasks)}
    ours = {
        at: places[frame.tasks[0].id]
        for at, (_, point) in enumerate(waits)
        for frame in point.frames
        if frame.tasks[0].id in places
    }
    for at, wait in zip(ours, [waits[at] for at in sorted(ours, key=ours.__getitem__)], strict=True):
        waits[at] = wait
