"""Undoes what a message and its resumptions have done, newest first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from engines.loop import continuations, rounds
from engines.loop.arguments import call_with
from engines.loop.gate import CallOrigin
from engines.loop.launching import finish_task
from engines.loop.progress import Undo
from engines.loop.runs import OUTCOME_UNKNOWN, Run, RunState, derive_id
from engines.loop.tasks import Frame, Stage, Task
from engines.loop.turn import CANCELLED, Turn
from engines.loop.values import CONTENT_REFUSED, Message, Outcome

NOT_RUN = Outcome("The call was called off before it ran.", CANCELLED)
STOPPED = Outcome("The run was stopped part-way, and may have had some effect.", CANCELLED)
CUT_SHORT = (OUTCOME_UNKNOWN, "timeout", "output_too_large", "workflow_stopped")
"""The failures that the tool did not report itself, so that its work may have been done."""


@dataclass(frozen=True, slots=True)
class Forecast:
    """What an undoing that began now would do with a saga's runs."""

    undone: tuple[Run, ...] = ()
    stopped: tuple[Run, ...] = ()
    kept: tuple[Run, ...] = ()
    """The runs that took effect, or may have, and that nothing will undo."""


def outcome_after_stop(found: Outcome | RunState) -> Outcome:
    """A stopped run's outcome. One that had already succeeded has to be undone like any other."""
    if isinstance(found, Outcome) and found.ok:
        return found
    return NOT_RUN if found is RunState.NOT_STARTED else STOPPED


def undo_id_of(run: Run) -> str:
    return derive_id("run", run.id, "undo")


def may_have_taken_effect(failure: Outcome) -> bool:
    return failure == STOPPED or failure.code in CUT_SHORT


def forecast(runs: list[Run]) -> Forecast:
    by_id, compensations = {run.id: run for run in runs}, {undo_id_of(run) for run in runs}
    undone, stopped, kept = list[Run](), list[Run](), list[Run]()
    for run in (run for run in runs if run.id not in compensations):
        if run.outcome is None:
            stopped.append(run)
        elif undoing := by_id.get(undo_id_of(run)):
            kept += [run] if undoing.outcome and not undoing.outcome.ok else []
        elif run.outcome.ok and run.compensated_by:
            undone.append(run)
        elif run.outcome.ok or may_have_taken_effect(run.outcome):
            kept.append(run)
    return Forecast(tuple(undone), tuple(stopped), tuple(kept))


def not_undone(runs: list[Run]) -> Iterator[tuple[Run, str]]:
    """The runs of cancelled sagas that were to be undone and are not, each with a code that says why."""
    outcomes = {run.id: run.outcome for run in runs}
    for run in (run for run in runs if run.compensated_by):
        undo_id = undo_id_of(run)
        if run.outcome is None or may_have_taken_effect(run.outcome):
            yield run, OUTCOME_UNKNOWN
        elif run.outcome.ok and undo_id not in outcomes:
            yield run, "not_started"
        elif run.outcome.ok and (code := undoing.code if (undoing := outcomes[undo_id]) else "unfinished"):
            yield run, code


def on_stopped(turn: Turn, undo: Undo, runs: list[Run], open_waits: list[str]) -> None:
    """Plan the undoing. `runs` are all of the saga's, and none is running."""
    progress = turn.progress
    by_id = {run.id: run for run in runs}
    for frame in progress.frames:
        for task in (task for task in frame.tasks if not task.is_sub_agent):
            if task.stage is not Stage.SETTLED and (run := by_id.get(task.id)) and run.outcome:
                turn.writes.ended.append(run)
                finish_task(turn, task, run.outcome)
            elif task.stage is Stage.WAITING or (progress.failure and task.stage is not Stage.SETTLED):
                task.settle(STOPPED if task.stage is Stage.LAUNCHED else NOT_RUN)
        frame.tasks = [task for task in frame.tasks if not task.word or rounds.failed_for_the_saga(task)]
    # A call that still waits must not run later, in a saga that has been undone.
    progress.waits, progress.parked = [], {}
    turn.writes.withdraw_saga = True
    turn.awaited = [(saga_id, wait) for saga_id, wait in turn.awaited if saga_id != turn.saga_id]
    undo.report += [f"`{tool}` is no longer awaited." for tool in open_waits]
    for run in sorted(runs, key=lambda run: (run.finished_at or 0, run.started_at), reverse=True):
        undo_id = undo_id_of(run)
        if not (run.compensated_by and run.outcome) or undo_id in by_id:
            continue
        if run.outcome.ok:
            given = run.arguments["input"] if run.plain else run.arguments
            call = call_with(undo_id, run.compensated_by, {"input": given, "result": run.outcome.text})
            key = continuations.key_of(run)
            undo.tasks.append(Task(undo_id, call, CallOrigin.COMPENSATION, instance_key=key))
            undo.undoes[undo_id] = run.name
        elif may_have_taken_effect(run.outcome):
            undo.report.append(f"`{run.name}` may have taken effect, and was NOT undone.")
    undo.recalled = True


def advance(turn: Turn, undo: Undo) -> None:
    """Note the compensation that just ended or, after the last, go on."""
    if undo.tasks:
        task = undo.tasks.pop(0)
        tool = undo.undoes[task.id]
        if task.outcome and task.outcome.ok:
            undo.report.append(f"`{tool}` was undone by `{task.call.name}`.")
        else:
            undo.report.append(f"`{tool}` was NOT undone: `{task.call.name}` failed. {task.outcome}")
        return
    turn.progress.undo = None
    turn.progress.notes += undo.report
    if turn.progress.failure:
        _give_up(turn, turn.progress.failure)
    else:
        _tell_the_model(turn, undo.report)


def _tell_the_model(turn: Turn, report: list[str]) -> None:
    """Go on in the frame whose call failed. The sub-agents that do not lead to it end here."""
    path = turn.path
    cause = next((f"`{task.call.name}`" for task in turn.frame.tasks if rounds.failed_for_the_saga(task)), "")
    why = f"{cause or 'Another call'} failed"
    for frame in path:
        for task in frame.tasks:
            if task.outcome and rounds.failed_for_the_saga(task):
                task.settle(replace(task.outcome, text="\n".join([task.outcome.text, *report])))
            elif task.outcome and task.outcome.ok and task.is_sub_agent and report:
                # Its answer may speak of work that no longer stands.
                later = [task.outcome.text, f"Since that answer, {why}.", *report]
                task.settle(replace(task.outcome, text="\n".join(later)))
    _end_frames(turn, path, Outcome("\n".join([f"The agent was stopped, since {why}.", *report]), CANCELLED))
    for frame in path:
        frame.tasks = [task for task in frame.tasks if not task.word]
        for task in frame.tasks:
            task.compensate_on_failure &= task.outcome is None
            task.needs_model = True  # A result may speak of work that has been undone.


def _give_up(turn: Turn, failure: Outcome) -> None:
    frames = turn.progress.frames
    refused = failure.code == CONTENT_REFUSED and len(frames) == 1
    _end_frames(turn, frames[:1], failure)
    rounds.close(turn)
    text = " ".join([f"(I did not finish: {failure.code}.)", *turn.progress.notes])
    turn.record(Message("assistant", text, refusal=refused))
    rounds.end(turn)


def _end_frames(turn: Turn, kept: list[Frame], outcome: Outcome) -> None:
    """End every other frame with this outcome, and call off each call that has yet to begin."""
    begun = {frame.id for frame in turn.progress.frames}
    for frame in turn.progress.frames[::-1]:
        turn.focus = frame
        for task in frame.tasks:
            if task.stage is Stage.WAITING:  # A sub-agent, which may have done much before it asked.
                finish_task(turn, task, outcome)
            elif task.stage is not Stage.SETTLED and task.id not in begun:
                task.settle(NOT_RUN)
        if frame not in kept:
            rounds.close(turn)
            finish_task(turn, rounds.leave_frame(turn), outcome)
