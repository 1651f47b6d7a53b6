"""How a turn is stored while its frames are a tree, so that release 0.1.0 does no harm with it.

That release reads the frames as a stack, and would begin each sub-agent again. So it is shown a turn that has
failed, whose runs it stops and whose saga it undoes. The tree is in a field that it ignores and then drops.
"""

from dataclasses import replace
from itertools import pairwise

from engines.loop.progress import TurnState, Undo
from engines.loop.saga import STOPPED
from engines.loop.tasks import Stage
from engines.loop.values import Outcome

TOO_OLD = Outcome(
    "An earlier release took the turn over, and cannot run sub-agents side by side.", "interrupted"
)


def folded(state: TurnState) -> TurnState:
    frames = state.frames
    if all(parent.task(child.id) for parent, child in pairwise(frames)):
        return state
    begun = {frame.id for frame in frames}
    tasks = [
        replace(task, stage=Stage.SETTLED, outcome=STOPPED) if task.id in begun else task
        for task in frames[0].tasks
    ]
    failure, undo = state.failure or TOO_OLD, state.undo or Undo()
    return replace(state, frames=[replace(frames[0], tasks=tasks)], tree=frames, failure=failure, undo=undo)


def unfolded(state: TurnState) -> TurnState:
    if state.tree:
        state.frames, state.tree = state.tree, []
        if state.failure == TOO_OLD:
            state.failure, state.undo = None, None if state.undo == Undo() else state.undo
    return state
