"""Opens waits, and notes where to resume."""

from dataclasses import replace

from engines.loop.arguments import parse_arguments
from engines.loop.gate import Link
from engines.loop.runs import derive_id
from engines.loop.tasks import Frame, ResumePoint, Stage, Task
from engines.loop.turn import Turn
from engines.loop.values import Json
from engines.loop.waits import Wait, WaitKind


def open_wait(
    turn: Turn,
    task: Task,
    kind: WaitKind,
    deadline: float,
    *,
    text: str = "",
    approver_roles: tuple[str, ...] = (),
    digest: str | None = None,
    links: tuple[Link, ...] = (),
    shown: Json | None = None,
) -> None:
    arguments = shown or parse_arguments(task.call)
    run_id = task.word.run_id if task.word else None
    wait = Wait(
        id=derive_id("wait", turn.id, task.id),
        kind=kind,
        owner=turn.caller,
        deadline=deadline,
        task_id=task.id,
        tool=task.call.name,
        arguments=arguments if isinstance(arguments, dict) else {},
        text=text,
        approver_roles=approver_roles,
        digest=digest,
        links=links,
        run_id=run_id,
    )
    asker = [other for other in turn.frame.tasks if other.id == run_id]
    turn.progress.waits.append((wait, resume_point(turn, [*asker, task])))
    task.stage = Stage.WAITING


def park_run(turn: Turn, task: Task) -> None:
    """Let a pod agent's run outlive the turn."""
    turn.progress.parked[task.id] = resume_point(turn, [task])
    task.stage = Stage.WAITING


def resume_point(turn: Turn, tasks: list[Task]) -> ResumePoint:
    frames: list[Frame] = []
    for frame in reversed(turn.progress.frames):
        if frames:
            tasks = [task for task in frame.tasks if task.id == frames[0].id]
        frames.insert(0, replace(frame, reply=None, tasks=[replace(task, late=True) for task in tasks]))
    return ResumePoint(tuple(frames), turn.progress.setup, turn.progress.direct)
