"""A round is the calls of one model reply. Here it closes, its frame ends, and the turn ends."""

from dataclasses import replace

from engines.loop import (
    announcements,
    direct_results,
    edits,
    files,
    reminders,
    structured,
    sub_agents,
    takeover,
    threads,
)
from engines.loop.inputs import Resumption
from engines.loop.launching import finish_task
from engines.loop.progress import Undo
from engines.loop.tasks import Stage, Task
from engines.loop.turn import Ending, Turn
from engines.loop.values import Message, Outcome
from engines.loop.waits import WaitKind


def advance(turn: Turn) -> None:
    """Go on from a round that has failed for the saga, or in which nothing is left to run."""
    tasks = turn.frame.tasks
    if any(failed_for_the_saga(task) for task in tasks):
        turn.progress.undo = Undo(frame=turn.frame.id)
        return
    sub_agents.order_waits(turn)
    final = direct_results.of_round(turn)
    close(turn)
    if any(task.stage is Stage.WAITING for task in tasks if not task.word):
        if turn.at_top:
            direct_results.pass_on(turn, final)
            end(turn)
        else:
            leave_frame(turn).stage = Stage.WAITING
    elif turn.at_top and turn.progress.direct and (outcome := tasks[0].outcome):
        turn.taken_over &= takeover.withholds(tasks[0])
        if turn.taken_over:
            return
        if outcome.code:
            turn.fail(outcome.code, outcome.text)
        else:
            turn.say(outcome.text)
            answer(turn, Message("assistant", outcome.text))
            threads.on_reply(turn)
    elif final:
        answer(turn, Message("assistant", direct_results.pass_on(turn, final)))


def failed_for_the_saga(task: Task) -> bool:
    return task.compensate_on_failure and task.outcome is not None and not task.outcome.ok


def close(turn: Turn) -> None:
    """Put the round into the transcript, every call with a result."""
    frame = turn.frame
    if frame.reply:
        turn.record(frame.reply)
    for task in frame.tasks:
        if task.word or (task.late and task.stage is Stage.WAITING):
            continue
        text = edits.notice(task) + str(task.outcome) if task.outcome else announcements.WAITING
        late = task.call if task.late else None
        result = Message("tool", text, (), task.call.id, late, task.skill, task.revealed)
        if task.outcome:
            result = replace(result, code=task.outcome.code, files=task.outcome.files)
        turn.record(replace(result, task=task.id))
    frame.reply, frame.tasks = None, []
    given = turn.input
    if isinstance(given, Resumption) and given.resolutions[0].attached and not turn.progress.has_attached:
        # An answer is a call's result, which is text. So its attachments follow as the user's message.
        turn.record(Message("user", [*given.resolutions[0].attached]))
        turn.progress.has_attached = True


def answer(turn: Turn, message: Message) -> None:
    turn.record(message)
    if turn.at_top:
        end(turn)
    else:
        finish_task(turn, leave_frame(turn), Outcome(message.text))


def leave_frame(turn: Turn) -> Task:
    """Return to the parent frame, and give the task that had delegated."""
    turn.focus, left = turn.path[-2:]
    turn.progress.frames.remove(left)
    return next(task for task in turn.frame.tasks if task.id == left.id)


def end(turn: Turn) -> None:
    progress = turn.progress
    if turn.taken_over:
        takeover.give_way(turn)
    progress.said = takeover.unlabelled(progress.said)
    announced = tuple(wait for wait, _ in progress.waits if wait.kind is not WaitKind.WAKE)
    is_json = structured.must_stay_bare(turn)
    returned = () if progress.failure else tuple(progress.files)
    links = [files.links(returned, turn.limits.files_url)] if returned else []
    if progress.retract and turn.memory.files:
        turn.memory.files, turn.writes.memory = turn.memory.files_through(turn.number - 1), True
    reminder = reminders.for_reply(turn, announced)
    # None of this is added to what the turn has said, since a steering message can still have it go on.
    footer = () if is_json else (*links, "\n".join(progress.notes), reminder.text)
    announcement = announcements.announce(announced, turn.taken_over)
    turn.writes.ending = Ending(
        "\n\n".join(filter(None, (progress.said, *footer, announcement))),
        progress.failure,
        progress.usage,
        announced,
        progress.truncated,
        progress.reasoning,
        progress.model,
        tuple(progress.spent),
        (*links, *progress.notes, *filter(None, [reminder.text])) if is_json else (),
        returned,
        awaits_person=turn.taken_over,
        offered=reminder.offered,
        cause=progress.cause,
        quotes=tuple(progress.quotes),
    )
