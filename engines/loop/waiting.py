"""Opens waits, and notes where to resume."""

from dataclasses import replace

from engines.loop.arguments import parse_arguments
from engines.loop.gate import Link
from engines.loop.runs import derive_id
from engines.loop.tasks import Frame, ModelState, ResumePoint, Stage, Task
from engines.loop.turn import Turn
from engines.loop.values import Json, Outcome
from engines.loop.waits import Wait, WaitKind

MAX_OPEN_WAITS = 1000
TOO_MANY_WAITS = "too_many_waits"


def count_open(turn: Turn, *kinds: WaitKind) -> int:
    """The conversation's open waits of these kinds, with those that this turn is to open."""
    earlier = sum(turn.open_waits.get(kind, 0) for kind in kinds)
    return earlier + sum(wait.kind in kinds for wait, _ in turn.progress.waits)


def open_wait(
    turn: Turn,
    task: Task,
    kind: WaitKind,
    now: float,
    timeout: float | None = None,
    *,
    text: str = "",
    approver_roles: tuple[str, ...] = (),
    digest: str | None = None,
    links: tuple[Link, ...] = (),
    shown: Json | None = None,
) -> None:
    """Make a task wait or, in a conversation that has too many waits, fail it."""
    if count_open(turn, *WaitKind) >= MAX_OPEN_WAITS:
        why = f"The conversation already has {MAX_OPEN_WAITS} open waits, so this call did not run."
        task.settle(Outcome(why, TOO_MANY_WAITS))
        return
    if not turn.memory.has_waited:
        turn.memory.has_waited = turn.writes.memory = True
    arguments = parse_arguments(task.call) if shown is None else shown
    run_id, askers = task.word.run_id if task.word else None, _askers_of(turn, task)
    point = resume_point(turn, [*askers, task])
    timeout = timeout or turn.limits.wait_timeout
    wait = Wait(
        id=derive_id("wait", turn.id, task.id),
        kind=kind,
        owner=turn.caller,
        deadline=_deadline(point, now + timeout),
        task_id=task.id,
        tool=task.call.name,
        arguments=arguments if isinstance(arguments, dict) else {},
        text=text,
        approver_roles=approver_roles,
        digest=digest,
        links=links,
        edit_schema=task.word.edit_schema if task.word else None,
        run_id=run_id,
        outer_run_id=askers[0].id if askers[1:] else None,
    )
    turn.progress.waits.append((wait, point))
    if kind is not WaitKind.WAKE:
        turn.progress.timeouts[wait.id] = timeout
    task.stage = Stage.WAITING


def restart_timeouts(turn: Turn, now: float) -> None:
    """Give the turn's waits their whole time again. Nobody sees them while the round's runs go on."""
    progress = turn.progress
    for at, (wait, point) in enumerate(progress.waits):
        if timeout := progress.timeouts.get(wait.id):
            progress.waits[at] = replace(wait, deadline=_deadline(point, now + timeout)), point


def _deadline(point: ResumePoint, due: float) -> float:
    # A pod agent's clock runs on while it waits, and nobody is left to take an answer after it.
    held_up = [each.word for frame in point.frames for each in frame.tasks if each.word]
    return min([due, *(request.deadline for request in held_up if request.deadline)])


def park_run(turn: Turn, task: Task) -> None:
    """Let a pod agent's run outlive the turn."""
    turn.progress.parked[task.id] = resume_point(turn, [*_askers_of(turn, task), task])
    task.stage = Stage.WAITING


def _askers_of(turn: Turn, task: Task) -> list[Task]:
    """The tasks of the runs that wait for this one, outermost first: an agent, then its tool that asks."""
    asker = next((each for each in turn.frame.tasks if task.word and each.id == task.word.run_id), None)
    return [*_askers_of(turn, asker), asker] if asker else []


def resume_point(turn: Turn, tasks: list[Task]) -> ResumePoint:
    frames: list[Frame] = []
    for frame in reversed(turn.path):
        if frames:
            tasks = [task for task in frame.tasks if task.id == frames[0].id]
        late = [replace(task, late=True) for task in tasks]
        frames.insert(
            0, replace(frame, reply=None, tasks=late, model_state=frame.model_state and ModelState())
        )
    return ResumePoint(tuple(frames), turn.progress.setup, turn.progress.direct)
