"""A user who is asked for an account or an approval often just asks again. The call must still run once."""

from engines.loop import announcements, reminders
from engines.loop.arguments import parse_arguments
from engines.loop.gate import ApprovalNeeded, CallOrigin, GateDecision, LinksNeeded, Refusal
from engines.loop.tasks import Stage, Task
from engines.loop.turn import Turn
from engines.loop.values import Outcome

ALREADY_WAITING = Outcome(
    "The same call was made earlier, and runs by itself once the account is linked. This repeat of it did "
    "not run. Do not make it again.",
    "already_waiting",
)
ALREADY_ASKED = Outcome(
    "The same call was made earlier, and still waits for the user's approval. This repeat of it did not run. "
    "They will be told how to decide. If they want it done twice, make it again once they have decided.",
    "already_waiting",
)


def join_earlier(turn: Turn, task: Task, decision: GateDecision) -> bool:
    """Leave a call to an earlier turn's that is the same, and has yet to run. False if there is none."""
    if isinstance(decision, ApprovalNeeded) and _awaits_the_user(turn, task, decision):
        task.settle(ALREADY_ASKED)  # The reply ends with a reminder of that approval.
        return True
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


def _awaits_the_user(turn: Turn, task: Task, decision: ApprovalNeeded) -> bool:
    """Whether our model repeats a call that the user could approve now, and then ask for a second time."""
    if task.late or task.word or (turn.progress.direct and turn.at_top):
        return False
    same = [wait for _, wait in turn.awaited if wait.digest == decision.digest]
    # Where several already wait, the user is asking for the call more than once.
    return len(same) == 1 and reminders.answers_a_person(turn)
