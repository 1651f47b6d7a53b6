"""What happens next. This is the agent loop."""

from collections.abc import Collection
from dataclasses import dataclass

from engines.loop import compaction, context, models, rounds, saga, steering, sub_agents, takeover, waiting
from engines.loop.builtin import SEARCH_TOOLS
from engines.loop.opening import open_turn
from engines.loop.tasks import Frame, Stage, Task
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
class Plan:
    """Carry out the model's calls about schedules and wake-ups."""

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


@dataclass(frozen=True, slots=True)
class SideBySide:
    """Several frames have an action each, which `next_actions` gives."""


@dataclass(frozen=True, slots=True)
class _Idle:
    """The frame can do nothing until another has moved."""


_RoundAction = CheckGate | Search | Plan | FollowRuns | AnswerAgents
Action = CallModel | ReadSteering | Summarize | BackOff | _RoundAction | SideBySide | StopSaga | Finish


def next_action(turn: Turn, now: float) -> Action:
    """Make every move that needs no I/O, and name the first that does. `turn.frame` is then its frame."""
    found = next_actions(turn, now)
    turn.focus, action = found[0] if len(found) == 1 else (turn.progress.frames[0], SideBySide())
    return action


def next_actions(turn: Turn, now: float, busy: Collection[str] = ()) -> list[tuple[Frame, Action]]:
    """The same for each frame that can act. `busy` are the frames whose actions are under way."""
    if not turn.progress.frames:
        open_turn(turn)
    while (found := _move(turn, now)) is None:
        pass
    if len(found) == 1:
        return found
    # A model call counts once it is answered, so no more may be under way than the turn has left.
    asking = [frame.id for frame, action in found if isinstance(action, CallModel)]
    asking.sort(key=lambda frame_id: frame_id not in busy)
    too_many = asking[_calls_left(turn) :]
    return [(frame, action) for frame, action in found if frame.id not in too_many]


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
        case SideBySide():
            tasks = (task for frame in turn.progress.frames for task in frame.tasks)
            return "tools", [task.call.name for task in tasks if task.stage in (*_UNDER_WAY, Stage.DELEGATED)]
    if undo:
        return "compensate", [task.call.name for task in undo.tasks]
    return "tools", [task.call.name for task in turn.frame.tasks if task.stage in _UNDER_WAY or task.word]


def _move(turn: Turn, now: float) -> list[tuple[Frame, Action]] | None:
    """Make one move and give None, or else give what the frames wait for."""
    progress, turn.focus = turn.progress, None
    if turn.writes.ending:
        return [(turn.frame, Finish())]
    if turn.cancel_requested and not progress.failure:
        turn.fail(CANCELLED, "The turn was cancelled.")
    if progress.undo:
        turn.focus = next((frame for frame in progress.frames if frame.id == progress.undo.frame), None)
        if undoing := _work_on(progress.undo.tasks[:1]) if progress.undo.recalled else StopSaga():
            return [(turn.frame, undoing)]
        saga.advance(turn, progress.undo)
        return None
    found: list[tuple[Frame, Action]] = []
    for frame in progress.frames:
        turn.focus = frame
        if (action := _go_on_with_round(turn, now) if frame.tasks else _think(turn, now)) is None:
            return None
        if not isinstance(action, _Idle):
            found.append((frame, action))
    return found


def _go_on_with_round(turn: Turn, now: float) -> Action | _Idle | None:
    tasks = turn.frame.tasks
    if turn.taken_over:
        begun = {frame.id for frame in turn.progress.frames}
        takeover.call_off([task for task in tasks if task.id not in begun])
    action = _work_on([task for task in tasks if not sub_agents.must_queue(turn, task)])
    if not (isinstance(action, CheckGate) or any(map(rounds.failed_for_the_saga, tasks))):
        if sub_agents.begin_next(turn):
            return None
        if any(task.stage in (Stage.ASKED, Stage.DELEGATED) for task in tasks):
            return action or _Idle()
    if not action:
        waiting.restart_timeouts(turn, now)
        rounds.advance(turn)
    return action


def _work_on(tasks: list[Task]) -> Action | None:
    if asked := [task for task in tasks if task.stage is Stage.ASKED]:
        return CheckGate(asked)
    if searching := [task for task in tasks if task.stage is Stage.SEARCHING]:
        planning = [task for task in searching if task.call.name != SEARCH_TOOLS.name]
        return Plan(planning) if planning else Search(searching)
    if owed := [task for task in tasks if task.stage is Stage.SETTLED and task.word]:
        return AnswerAgents(owed)
    if launched := [task for task in tasks if task.stage is Stage.LAUNCHED]:
        return FollowRuns(launched)
    return None


def _calls_left(turn: Turn) -> int:
    limits, progress = turn.limits, turn.progress
    allowed = limits.max_steps + (limits.sibling_steps if progress.has_siblings else 0)
    return allowed - (progress.model_calls - progress.budget_from)


def _think(turn: Turn, now: float) -> Action | None:
    progress = turn.progress
    if turn.taken_over:
        if turn.at_top:
            rounds.end(turn)
        else:
            so_far = takeover.cut_short(turn.transcript)
            takeover.call_off([rounds.leave_frame(turn)], so_far)
        return None
    if steering.is_due(turn):
        return ReadSteering()
    if _calls_left(turn) <= 0:
        turn.fail(BUDGET_SPENT, f"No answer after {progress.model_calls} model calls (AGENT_MAX_STEPS).")
        return None
    if turn.frame.steps_left == 0:
        rounds.leave_frame(turn).settle(Outcome("The agent used up its maxIterations.", BUDGET_SPENT))
        return None
    if turn.model_state.retry_at > now:
        return BackOff(turn.model_state.retry_at)
    if compaction.is_asked(turn):
        return Summarize(compaction.messages_to_fold(turn))
    if count := context.messages_to_fold(turn):
        return Summarize(count)
    return CallModel()
