"""Puts what is stored of a turn into the order in which it happened."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import ClassVar

from engines.loop import announcements, files, takeover
from engines.loop.arguments import call_with, parse_arguments
from engines.loop.context import is_steering
from engines.loop.inputs import Resumption, UserMessage
from engines.loop.launching import id_after_relink
from engines.loop.progress import Milestone
from engines.loop.runs import Activity, Run
from engines.loop.tasks import TOP
from engines.loop.values import Call, FileRef, Message, Usage
from engines.loop.waits import WAIT_ID, WaitKind
from orchestrator.conversations.messages import WITHHELD
from orchestrator.conversations.values import TurnHistory, reply_in


@dataclass(frozen=True, slots=True)
class TextEntry:
    kind: ClassVar[str] = "text"

    role: str
    text: str
    attachments: int = 0
    """The attachments that are not stored files, such as an image given by its URL."""
    files: tuple[FileRef, ...] = ()


@dataclass(frozen=True, slots=True)
class ReasoningEntry:
    kind: ClassVar[str] = "reasoning"

    text: str


@dataclass(frozen=True, slots=True)
class CallEntry:
    kind: ClassVar[str] = "call"

    name: str
    input: str
    output: str | None = None
    """The call's result, or None while it runs."""
    error: str | None = None
    seconds: float | None = None
    inner: tuple["Entry", ...] = ()
    """The entries of the sub-agent or the graph, if the call was to one."""
    is_model: bool = False
    """Whether it is a graph's call to a model, whose name a shared page leaves out."""

    @property
    def waiting(self) -> bool:
        return self.output == announcements.WAITING and self.seconds is None


Entry = TextEntry | ReasoningEntry | CallEntry


@dataclass(frozen=True, slots=True)
class Timeline:
    history: TurnHistory
    context: list[TextEntry]
    """The instructions and earlier messages that the client sent along."""
    opening: TextEntry | None
    entries: tuple[Entry, ...]
    usage: Usage
    models: tuple[str, ...]
    """The models that were asked and replied."""
    files: tuple[FileRef, ...]
    """The files that its calls returned."""

    @property
    def file_ids(self) -> set[str]:
        said = [each for each in (*self.context, self.opening, *self.entries) if isinstance(each, TextEntry)]
        return {file.id for file in (*self.files, *(file for each in said for file in each.files))}


def timeline_of(history: TurnHistory, *, own: bool) -> Timeline:
    """A turn's timeline. Only its owner sees how to link an account: anyone else would link their own."""
    given, ending = history.record.input, history.record.ending
    context, opening, skipped = list[TextEntry](), None, 0
    if isinstance(given, UserMessage):
        context += [TextEntry("system", given.setup.instructions)] if given.setup.instructions else []
        context += [_earlier(message, own) for message in given.history if message.content]
        opening = None if given.content is None else _text_entry(Message("user", given.content))
        skipped = len(given.history) + (opening is not None)
    elif isinstance(given, Resumption) and (given.said or given.resolutions[0].attached):
        # What closes a link wait may be the code that confirms it.
        secret = not own and given.resolutions[0].wait.kind is WaitKind.LINK
        parts = [{"type": "text", "text": given.said}, *given.resolutions[0].attached]
        opening = None if secret else _text_entry(Message("user", parts))
    totals = ending or history.record.progress
    models = tuple(dict.fromkeys(each.model for each in totals.spent))
    entries = _EntryBuilder(history).entries(skipped)
    if ending and ending.from_person:
        entries = (TextEntry("person", ending.result),)
    return Timeline(history, context, opening, entries, totals.usage, models, tuple(totals.files))


def _text_entry(message: Message) -> TextEntry:
    parts = [] if isinstance(message.content, str) else message.content
    stored = tuple(files.refs_in(parts))
    others = sum(part.get("type") != "text" for part in parts) - len(stored)
    return TextEntry(message.role, message.text, others, stored)


def _earlier(message: Message, own: bool) -> TextEntry:
    withheld = not own and WAIT_ID.search(message.text)
    return TextEntry(message.role, WITHHELD) if withheld else _text_entry(message)


def _reply_of(history: TurnHistory) -> str:
    """A turn's reply, without the announcement of waits, which are shown from their own records."""
    if (ending := history.record.ending) is None:
        return history.record.progress.said
    # The page says once that a person will answer, and not under each message.
    return reply_in(ending).removeprefix(takeover.NOTICE if ending.awaits_person else "")


class _EntryBuilder:
    """Orders a turn's entries by its transcript, and adds from its milestones the runs that are in none."""

    def __init__(self, history: TurnHistory) -> None:
        self.history, self.frames = history, dict(history.messages)
        self.unplaced = {milestone.run_id: milestone for milestone in history.record.progress.milestones}
        """Each run's latest milestone, by run id, in the order in which the runs began."""
        for run_id in history.activity.keys() & history.runs.keys():  # It may neither begin nor end here.
            self.unplaced.setdefault(run_id, Milestone("tool_started", history.runs[run_id].name, run_id))
        self._unfinished = announcements.WAITING if history.record.ending else None
        self._tasks = {
            (frame, each.call_id): each.task
            for frame, said in self.frames.items()
            for each in said
            if each.task
        }
        """The task of each call, by frame and call id. Sub-agents' runs begin in any order."""
        for frame in self.history.record.progress.frames:
            self._tasks |= {(frame.id, task.call.id): task.id for task in frame.tasks}
            # A round that is under way enters the transcript only when it is whole.
            if frame.reply:
                done = [task for task in frame.tasks if task.outcome]
                results = [Message("tool", str(task.outcome), call_id=task.call.id) for task in done]
                self.frames[frame.id] = [*self.frames.get(frame.id, ()), frame.reply, *results]

    def entries(self, skipped: int) -> tuple[Entry, ...]:
        # The reply is what the user was told. The transcript also has notes that were for the model.
        unshown, entries = _reply_of(self.history).strip(), list[Entry]()
        self.frames[TOP] = [*self.history.steering, *self.frames.get(TOP, [])[skipped:]]
        for entry in self._frame(TOP):
            if not isinstance(entry, TextEntry) or entry.role == "user":
                entries.append(entry)
            elif entry.role == "assistant" and unshown.startswith(entry.text.strip()):
                unshown = unshown.removeprefix(entry.text.strip()).lstrip()
                entries.append(entry)
        others: list[Entry] = []
        while frame := next((each for each in self.frames if each not in self.unplaced), None):
            # It began in an earlier turn, and goes on past this one.
            inner = self._frame(frame)
            others.append(CallEntry("sub-agent", "", self._unfinished, inner=inner))
        while self.unplaced:
            others.append(self._unasked(self.unplaced.pop(next(iter(self.unplaced)))))
        is_answered = entries and isinstance(entries[-1], TextEntry) and entries[-1].role == "assistant"
        answer = [entries.pop()] if is_answered else []
        ending = self.history.record.ending
        notes = [files.without_links(note, ending.files) for note in ending.notes] if ending else []
        rest = "\n".join(filter(None, (unshown, *notes)))
        return (*entries, *others, *answer, *([TextEntry("assistant", rest)] if rest else []))

    def _frame(self, frame: str) -> tuple[Entry, ...]:
        messages = self.frames.pop(frame, [])
        results = {message.call_id: message.text for message in messages if message.role == "tool"}
        entries: list[Entry] = []
        for message in messages:
            if message.reasoning.strip():
                entries.append(ReasoningEntry(message.reasoning.strip()))
            if is_steering(message) or (message.role == "assistant" and message.text.strip()):
                entries.append(_text_entry(message))
            for call in (message.late,) if message.late else message.calls:
                entries.append(self._call(call, results.get(call.id), self._tasks.get((frame, call.id))))
        # A call that only waits is shown as its wait.
        return tuple(e for e in entries if not (isinstance(e, CallEntry) and e.waiting and not e.inner))

    def _call(self, call: Call, result: str | None, task: str | None) -> CallEntry:
        arguments = parse_arguments(call)
        for run_id, milestone in self.unplaced.items():
            # Release 0.1.0 stored no task with a result.
            if task and milestone.tool == call.name and task not in (run_id, id_after_relink(run_id)):
                continue
            run = self.history.runs.get(run_id)
            if milestone.tool == call.name and (run is None or _asked_for(run, arguments)):
                del self.unplaced[run_id]
                if run:
                    return replace(self._run_entry(run), input=call.arguments)
                inner = self._frame(run_id)
                return CallEntry(call.name, call.arguments, result, milestone.error, inner=inner)
        # Refused, or one of the loop's own: there was no run.
        failed = result and result.startswith("Error (")
        error = result.removeprefix("Error (").partition(")")[0] if result and failed else None
        return CallEntry(call.name, call.arguments, result, error)

    def _unasked(self, milestone: Milestone) -> CallEntry:
        """The entry for a compensation, a pod agent's own call, or a call that a branch has removed."""
        if run := self.history.runs.get(milestone.run_id):
            return self._run_entry(run)
        output = "" if milestone.kind == "tool_finished" else self._unfinished
        inner = self._frame(milestone.run_id)
        return CallEntry(milestone.tool, "", output, milestone.error, inner=inner)

    def _run_entry(self, run: Run) -> CallEntry:
        given = call_with(run.id, run.name, run.arguments).arguments
        inner, record = _activity_entries(self.history.activity.get(run.id, [])), self.history.record
        if run.thread and record.finished_at and (run.finished_at or math.inf) > record.finished_at:
            return CallEntry(run.name, given, announcements.WAITING, inner=inner)
        if run.outcome is None or run.finished_at is None:
            return CallEntry(run.name, given, inner=inner)
        seconds = run.finished_at - run.started_at
        return CallEntry(run.name, given, run.outcome.text, run.outcome.code, seconds, inner)


def _asked_for(run: Run, arguments: object) -> bool:
    if run.plain and isinstance(arguments, dict):
        return bool(arguments.get("input") == run.arguments.get("input"))
    return arguments == run.arguments


def _activity_entries(activity: list[Activity]) -> tuple[Entry, ...]:
    """A graph's nodes, each with its calls inside it."""
    known, inside = {each.id for each in activity}, defaultdict[str | None, list[Activity]](list)
    for each in sorted(activity, key=lambda each: each.started_at):
        inside[each.parent if each.parent in known else None].append(each)

    def entry(each: Activity) -> CallEntry:
        inner = tuple(map(entry, inside[each.id]))
        if each.paused:
            return CallEntry(each.name, each.input, announcements.WAITING, inner=inner)
        seconds = each.ended_at - each.started_at
        return CallEntry(each.name, each.input, each.output, each.error, seconds, inner, each.kind == "model")

    return tuple(map(entry, inside[None]))
