"""The calls of a turn, for clients that draw them. They are read from the store, so a kill loses none."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from engines.loop import announcements, edits
from engines.loop.arguments import call_with
from engines.loop.inputs import Resumption, RunEvent
from engines.loop.tasks import TOP, Stage, Task
from engines.loop.values import Call, Message, Outcome
from engines.loop.waits import Closing, Resolution, Wait, WaitKind
from orchestrator.store.histories import TurnHistory

_PAST_THE_GATE = (Stage.LAUNCHED, Stage.DELEGATED)
_APPROVED = Outcome("The call was approved.")


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call that the service makes. Those of the client's own tools are waits, and are not among them."""

    id: str
    """The same in the turn that waits and in the one that resumes. It is its wait's `task_id`."""
    name: str
    arguments: str
    outcome: Outcome | None = None
    """None while the call runs or waits. A sub-agent answers once for each of its waits that resumes it."""
    resumed: bool = False
    """Whether an earlier turn made the call, and left it waiting."""
    running: bool = False
    """Whether it has passed the gate, and has no outcome. It may be held up by a wait of its agent's."""
    edited: bool = False
    """Whether an approver gave it these arguments, in place of those with which it was first shown."""


def calls_of(history: TurnHistory) -> list[ToolCall]:
    """A turn's calls so far: the model's, each before its sub-agent's, and then those of runs and undoing."""
    record = history.record
    given, progress = record.input, record.progress
    resolutions = given.resolutions if isinstance(given, Resumption) else ()
    points = [given.bookmark] if isinstance(given, RunEvent) else [each.bookmark for each in resolutions]
    opened = record.ending.announced if record.ending else tuple(wait for wait, _ in progress.waits)
    earlier = [task for point in points for frame in point.frames for task in frame.tasks]

    calls = {task.id: replace(_from_task(task), outcome=None) for task in earlier if _is_call(task)}
    changed = [_from_wait(each.wait) for each in resolutions if each.wait.original is not None]
    calls |= (edited := {call.id: call for call in changed if call})
    # No message leads to the frame of a sub-agent that resumed, and waits again.
    for frame in (TOP, *calls):
        calls |= {call.id: call for call in _from_frame(history, frame)}
    for call in (*_from_runs(history), *map(_from_wait, opened)):
        if call and (call.id not in calls or (call.outcome and not calls[call.id].outcome)):
            calls[call.id] = call
    launched = {each.run_id for each in progress.milestones}
    if record.ending:
        went_on = launched | {wait.task_id for wait in opened}
        for resolution in resolutions:
            call = calls.get(resolution.wait.task_id)
            if call and call.outcome is None and call.id not in went_on:
                calls[call.id] = replace(call, outcome=_outcome_without_run(resolution))

    waits = (*opened, *(each.wait for each in resolutions))
    the_clients = {wait.task_id for wait in waits if wait.kind is WaitKind.CLIENT_TOOL}
    resumed = {task.id for task in earlier}
    begun = launched | {task.id for task in earlier if task.stage in _PAST_THE_GATE}
    were_edited = edited.keys() | {task.id for task in earlier if task.original is not None}
    return [
        replace(
            call, resumed=key in resumed, running=key in begun and not call.outcome, edited=key in were_edited
        )
        for key, call in calls.items()
        if key not in the_clients
    ]


def _from_frame(history: TurnHistory, frame_id: str) -> Iterator[ToolCall]:
    asked, found = dict[str, Call](), list[ToolCall]()
    for message in history.messages.get(frame_id, ()):
        asked |= {call.id: call for call in message.calls}
        if message.task and (call := message.late or asked.get(message.call_id or "")):
            found.append(ToolCall(message.task, call.name, call.arguments, _outcome_of(message)))
    # A round that is under way enters the transcript only when it is whole.
    under_way = (frame for frame in history.record.progress.frames if frame.id == frame_id)
    found += [_from_task(task) for frame in under_way for task in frame.tasks if _is_call(task)]
    for each in found:
        yield each
        yield from _from_frame(history, each.id)


def _from_runs(history: TurnHistory) -> Iterator[ToolCall]:
    milestones = history.record.progress.milestones
    finished = {each.run_id for each in milestones if each.kind == "tool_finished"}
    for run_id in dict.fromkeys(each.run_id for each in milestones):
        if run := history.runs.get(run_id):
            arguments = call_with(run.id, run.name, run.arguments).arguments
            yield ToolCall(run.id, run.name, arguments, run.outcome if run_id in finished else None)


def _from_wait(wait: Wait) -> ToolCall | None:
    if wait.kind not in (WaitKind.APPROVAL, WaitKind.LINK):
        return None
    return ToolCall(wait.task_id, wait.tool, call_with(wait.id, wait.tool, wait.arguments).arguments)


def _from_task(task: Task) -> ToolCall:
    # The agent makes such a call itself, so its task's outcome is only the approver's edit.
    is_approved = task.word and task.word.is_approval and task.outcome and task.outcome.ok
    return ToolCall(task.id, task.call.name, task.call.arguments, _APPROVED if is_approved else task.outcome)


def _is_call(task: Task) -> bool:
    return task.word is None or task.word.kind != "question" or task.word.is_approval


def _outcome_of(result: Message) -> Outcome | None:
    text = edits.without_notice(result.text) if result.late else result.text
    if result.code:
        return Outcome(text.removeprefix(str(Outcome("", result.code))), result.code)
    return None if text == announcements.WAITING else Outcome(text, files=result.files)


def _outcome_without_run(resolution: Resolution) -> Outcome:
    """The outcome of a call that an agent asked about, and that left neither a message nor a run."""
    if resolution.closing is Closing.APPROVED:
        # With a digest it was ours to make, so the gate has refused it since, or it was called off.
        return Outcome("The call did not run.", "not_run") if resolution.wait.digest else _APPROVED
    return Outcome("The call did not run.", f"{resolution.wait.kind}_{resolution.closing}")
