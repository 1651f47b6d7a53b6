"""Bounds the work that is begun again after a crash, since that work may be what crashed the process."""

from dataclasses import replace

from engines.loop.runs import OUTCOME_UNKNOWN, Run, RunState
from engines.loop.turn import Turn
from engines.loop.values import Outcome

MAX_LAUNCHES = 3
MAX_MODEL_INTERRUPTIONS = 10
CRASHED = Outcome(
    f"It was started {MAX_LAUNCHES} times, and its process ended each time. It may have taken effect.",
    OUTCOME_UNKNOWN,
)


def next_launch(run: Run, state: RunState) -> Run | None:
    """The run with its next launch counted, or None if it has had them all."""
    if state is RunState.NOT_STARTED:
        return run
    if state is RunState.SUSPENDED:  # It has got further, so the crashes before were not its doing.
        return replace(run, launches=1)
    return replace(run, launches=run.launches + 1) if run.launches < MAX_LAUNCHES else None


def on_crashed_run(turn: Turn, run: Run) -> None:
    """Fail the turn. If the model were only told, it could call the tool again."""
    if not turn.progress.failure:
        turn.fail("tool_crashed", f"`{run.name}` was given up. {CRASHED.text}")


def before_model_call(turn: Turn) -> None:
    """Count a model call that was cut short, before it is made again."""
    turn.model_state.interruptions += 1
    if turn.model_state.interruptions >= MAX_MODEL_INTERRUPTIONS:
        turn.fail("interrupted", f"Its model call was cut short {MAX_MODEL_INTERRUPTIONS} times in a row.")
