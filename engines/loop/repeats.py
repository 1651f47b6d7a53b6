"""A user who is asked for an account often just asks again. Linking it must then run the call once."""

from engines.loop import announcements
from engines.loop.arguments import parse_arguments
from engines.loop.gate import CallOrigin, GateDecision, LinksNeeded, Refusal
from engines.loop.tasks import Stage, Task
from engines.loop.turn import Turn
from engines.loop.values import Outcome

ALREADY_WAITING = Outcome(
    "The same call was made earlier, and runs by itself once the account is linked. This repeat of it did "
    "not run. Do not make it again.",
    "already_waiting",
)


def join_earlier(turn: Turn, task: Task, decision: GateDecision) -> bool:
    """Leave a call to an earlier turn's that is the same, and has yet to run. False if there is none."""
    if not turn.link_waits or task.late or task.origin is CallOrigin.COMPENSATION:
        return False
    asked = task.call.name, parse_arguments(task.call)
    same = (wait for wait in turn.link_waits if (wait.tool, wait.arguments) == asked)
    earlier = next((wait for wait in same if turn.caller.is_same_person(wait.owner)), None)
    if earlier is None or isinstance(decision, Refusal):
        return False
    if turn.progress.direct and turn.at_top and not task.word:
        task.stage = Stage.WAITING  # No model would explain a failure, which would be the turn's.
    else:
        task.settle(ALREADY_WAITING)
    # The account may have been linked since this turn was accepted.
    is_unlinked = isinstance(decision, LinksNeeded)
    note = announcements.remind((earlier,)) if is_unlinked else f"`{earlier.tool}` is about to run."
    if note not in turn.progress.notes:
        turn.progress.notes.append(note)
    return True
