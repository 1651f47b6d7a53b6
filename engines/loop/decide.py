"""What happens next. This is the agent loop."""

from dataclasses import dataclass

from engines.loop import compaction, context, models, rounds, saga, steering, takeover, waiting
from engines.loop.opening import open_turn
from engines.loop.tasks import Stage, Task
from engines.loop.turn import CANCELLED, Turn
from engines.loop.values import Outcome

BUDGET_SPENT = "step_budget_spent"
_UNDER_WAY = (Stage.ASKED, Stage.SEARCHING, Stage.LAUNCHED)


@dataclass(frozen=True, slots=True)
class CallModel:
    pass


@dataclass(frozen=True, slots=True)
class ReadSteering:
    """Commit, since that is how a turn reads the messages that steer it."""


@dataclass(frozen=True, slots=True)
class Summarize:
    count: int


@dataclass(frozen=True, slots=True)
class BackOff:
    until: float


@dataclass(frozen=True, slots=True)
class CheckGate:
    tasks: list[Task]


@dataclass(frozen=True, slots=True)
class Search:
    tasks: list[Task]


@dataclass(frozen=True, slots=True)
class FollowRuns:
    tasks: list[Task]


@dataclass(frozen=True, slots=True)
class AnswerAgents:
    tasks: list[Task]


@dataclass(frozen=True, slots=True)
class StopSaga:
    """Stop the saga's unfinished runs, and list all of them."""


@dataclass(frozen=True, slots=True)
class Finish:
    pass


Action = (
    CallModel
    | ReadSteering
    | Summarize
    | BackOff
    | CheckGate
    | Search
    | FollowRuns
    | AnswerAgents
    | StopSaga
    | Finish
)


def next_action(turn: Turn, now: float) -> Action:
    """Make every move that needs no I/O, and name the first that does."""
    if not turn.progress.frames:
        open_turn(turn)
    while (action := _move(turn, now)) is None:
        pass
    return action


def step_of(turn: Turn, action: Action) -> tuple[str, list[str]] | None:
    """An action's kind of step, and the models or tools that it names. None if any step will do."""
    undo = turn.progress.undo
    match action:
        case CallModel() | ReadSteering() | BackOff():
            return "model", [models.current(turn, models.chain_of(turn)).name]
        case Summarize():
            return "summarize", [models.current(turn, models.summary_chain(turn)).name]
        case StopSaga() | Finish():
            return None
    if undo:
        return "compensate", [task.call.name for task in undo.tasks]
    return "tools", [task.call.name for task in turn.frame.tasks if task.stage in _UNDER_WAY or task.word]


def _move(turn: Turn, now: float) -> Action | None:
    progress = turn.progress
    if turn.writes.ending:
        return Finish()
    if turn.cancel_requested and not progress.failure:
        turn.fail(CANCELLED, "The turn was cancelled.")
    if progress.undo:
        if not progress.undo.recalled:
            return StopSaga()
        if not (action := _work_on(progress.undo.tasks[:1])):
            saga.advance(turn, progress.undo)
        return action
    if turn.taken_over:
        takeover.call_off(turn.frame.tasks)
    if turn.frame.tasks:
        if not (action := _work_on(turn.frame.tasks)):
            waiting.restart_timeouts(turn, now)
            rounds.advance(turn)
        return action
    return _think(turn, now)


def _work_on(tasks: list[Task]) -> Action | None:
    if asked := [task for task in tasks if task.stage is Stage.ASKED]:
        return CheckGate(asked)
    if searching := [task for task in tasks if task.stage is Stage.SEARCHING]:
        return Search(searching)
    if owed := [task for task in tasks if task.stage is Stage.SETTLED and task.word]:
        return AnswerAgents(owed)
    if launched := [task for task in tasks if task.stage is Stage.LAUNCHED]:
        return FollowRuns(launched)
    return None


def _think(turn: Turn, now: float) -> Action | None:
    progress = turn.progress
    if turn.taken_over:
        if turn.at_top:
            rounds.end(turn)
        else:
            takeover.call_off([rounds.leave_frame(turn)])
        return None
    if steering.is_due(turn):
        return ReadSteering()
    if progress.model_calls - progress.budget_from >= turn.limits.max_steps:
        turn.fail(BUDGET_SPENT, f"No answer after {progress.model_calls} model calls (AGENT_MAX_STEPS).")
        return None
    if turn.frame.steps_left == 0:
        rounds.leave_frame(turn).settle(Outcome("The agent used up its maxIterations.", BUDGET_SPENT))
        return None
    if progress.retry_at > now:
        return BackOff(progress.retry_at)
    if compaction.is_asked(turn):
        return Summarize(compaction.messages_to_fold(turn))
    if count := context.messages_to_fold(turn):
        return Summarize(count)
    return CallModel()
