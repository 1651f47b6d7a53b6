"""Turns an input into a turn's first position."""

from copy import deepcopy
from dataclasses import replace

from engines.loop import context, edits, rounds, schedules, takeover
from engines.loop.gate import CallOrigin
from engines.loop.inputs import Input, Resumption, RunEvent, UserMessage
from engines.loop.replies import LINK
from engines.loop.runs import derive_id
from engines.loop.tasks import TOP, Frame, ResumePoint, Stage, Task
from engines.loop.turn import Turn
from engines.loop.values import Message, Outcome
from engines.loop.waits import Closing, Resolution, WaitKind


def frames_of(given: Input) -> list[str]:
    """The frames whose transcripts a turn needs before it has made a move."""
    if isinstance(given, UserMessage):
        return [TOP]
    point = given.bookmark if isinstance(given, RunEvent) else given.resolutions[0].bookmark
    return [frame.id for frame in point.frames]


def open_turn(turn: Turn) -> None:
    match turn.input:
        case UserMessage() as said:
            _open_with_message(turn, said)
        case RunEvent(point):
            _return_to(turn, point)
        case Resumption(resolutions, setup):
            _return_to(turn, resolutions[0].bookmark)
            if setup:
                # A call that was approved runs with the metadata that it was asked with.
                turn.progress.setup = replace(setup, metadata=turn.progress.setup.metadata)
                turn.progress.fresh_setup = True
            for other in resolutions[1:]:
                turn.frame.tasks += deepcopy(other.bookmark.frames[-1].tasks)
            tasks = {task.id: task for task in turn.frame.tasks}
            for resolution in resolutions:
                _resolve(turn, tasks[resolution.wait.task_id], resolution)


def _open_with_message(turn: Turn, said: UserMessage) -> None:
    turn.progress.frames = [Frame(agent=said.agent)]
    turn.progress.setup, turn.progress.fresh_setup = said.setup, True
    route = said.route and takeover.with_recap(said.route, turn.transcript, said)
    turn.record(*said.history)
    if said.content is not None:
        turn.record(Message("user", schedules.as_read(said, turn.accepted_at)))
    if said.notice:
        turn.say(said.notice)
        rounds.answer(turn, Message("assistant", said.notice))
    elif route:
        context.shed(turn)
        turn.progress.direct = True
        turn.frame.reply = Message("assistant", calls=(route,))
        turn.frame.tasks = [Task(derive_id("run", turn.id, "route"), route, CallOrigin.ROUTE)]


def _return_to(turn: Turn, point: ResumePoint) -> None:
    turn.progress.frames = deepcopy(list(point.frames))
    turn.progress.setup = point.setup
    turn.progress.direct = point.direct


def _resolve(turn: Turn, task: Task, resolution: Resolution) -> None:
    wait, text = resolution.wait, resolution.text
    edits.apply(turn, task, wait)
    match resolution.closing:
        case Closing.APPROVED if task.word and task.word.is_approval:
            # The agent makes the call itself, and is given the arguments if they are new.
            task.settle(Outcome("" if wait.original is None else task.call.arguments))
        case Closing.APPROVED:
            task.stage, task.approved = Stage.ASKED, wait.digest
        case Closing.LINKED:
            said = LINK.search(text.lower())
            task.stage, task.link_code = Stage.ASKED, said[0] if said and said[1] else None
        case Closing.ANSWERED if wait.kind is WaitKind.QUESTION and not (task.word or wait.run_id):
            # A sub-agent has asked. A graph or a form may parse its answer, and so gets only that.
            task.settle(Outcome(takeover.after_recap(turn.transcripts.get(TOP, ()), text)))
        case Closing.ANSWERED:
            task.settle(Outcome(text))
        case Closing.DENIED:
            task.settle(Outcome(f"The call was denied and did not run. {text}".strip(), "approval_denied"))
        case Closing.EXPIRED if wait.kind is WaitKind.WAKE:
            task.settle(Outcome(f"The time has come. Do not ask again; act on your note now: {wait.text}"))
        case Closing.EXPIRED:
            task.settle(Outcome("Nobody responded before the deadline.", f"{wait.kind}_expired"))
        case Closing.CANCELLED | Closing.WITHDRAWN:
            turn.cancel_requested = True
