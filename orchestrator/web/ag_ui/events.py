"""A turn's updates as AG-UI events. What the client shows already is not sent again."""

import json
from collections.abc import Iterator
from itertools import count

from ag_ui import core

from engines.loop.events import StatusLine
from engines.loop.turn import CANCELLED, Ending
from engines.loop.values import FileRef, Outcome
from orchestrator.conversations.following import (
    CallEnded,
    CallStarted,
    ReasoningText,
    ReplyText,
    TurnEnded,
    Update,
)
from orchestrator.conversations.views import pending_tool_calls
from orchestrator.web.ag_ui.history import Shown
from orchestrator.web.agents import MODEL

Events = Iterator[core.BaseEvent]
PROGRESS = "progress"
REASONING, ASSISTANT = "reasoning", "assistant"
_PARTS: dict[str, type[core.ImagePart | core.AudioPart | core.VideoPart | core.DocumentPart]] = {
    "image": core.ImagePart,
    "audio": core.AudioPart,
    "video": core.VideoPart,
}


def has_failed(ending: Ending) -> bool:
    return ending.failure is not None and ending.failure.code != CANCELLED


def result_events(shown: Shown, call_id: str, outcome: Outcome, edit: str = "") -> Events:
    """The protocol cannot change a call that it has shown, so the result brings an approver's arguments."""
    more = ({"editedArgs": json.loads(edit)} if edit else {}) | ({} if outcome.ok else {"code": outcome.code})
    if shown.results.get(call_id) != (text := str(outcome)):
        shown.results[call_id] = text
        yield core.ToolCallResultEvent(
            message_id=shown.result_ids.get(call_id, f"{call_id}:result"),
            tool_call_id=call_id,
            content=[core.TextPart(text=text), *map(_part_of, outcome.files)] if outcome.files else text,
            role="tool",
            metadata=more or None,
        )


def _part_of(file: FileRef) -> core.ContentPart:
    """A file by its id. The client would resend content that was inline, with every later run."""
    source = core.FileSource(value=file.id, provider=MODEL, mime_type=file.media_type)
    part = _PARTS.get(file.media_type.partition("/")[0], core.DocumentPart)
    return part(source=source, metadata={"filename": file.name, "size": file.size})


def lacking(whole: str, shown: dict[str, str]) -> tuple[str, str | None]:
    """What the shown messages lack of a text, and the id of the last, if the text goes on from that one."""
    rest, last = whole, None
    for message_id, text in shown.items():
        last = message_id if rest.lstrip().startswith(text.lstrip()) else None
        if last:
            rest = rest.lstrip().removeprefix(text.lstrip())
        elif text.rstrip().endswith(rest.strip()):  # Missed replies, or an agent's narration, came first.
            rest = ""
    return rest, last


class TurnEvents:
    """The events of one turn. `is_own` says that the run asked for it, and will report its failure."""

    def __init__(self, turn_id: str, shown: Shown, is_own: bool) -> None:
        self._turn_id = turn_id
        self._shown = shown
        self._is_own = is_own
        self._new_ids = (key for n in count(1) if (key := f"{turn_id}:{n}") not in shown.message_ids)
        self._held = {role: list[str]() for role in (REASONING, ASSISTANT) if (turn_id, role) in shown.texts}
        """The text of each role of which the client has a part. It can be compared only once it is whole."""
        self._open: tuple[str, str] | None = None
        """The role and the id of the message that is being written."""
        self._parent: str | None = None
        """The message that the next call belongs to."""
        self._status = ""

    def of(self, update: Update) -> Events:
        match update:
            case ReplyText(pieces):
                yield from self._text(ASSISTANT, "".join(pieces))
            case ReasoningText(text):
                yield from self._text(REASONING, text)
            case StatusLine(text):
                yield self._progress(text, done=False)
            case CallStarted(call):
                yield from self._call(call.id, call.name, call.arguments)
            case CallEnded(call) if call.outcome:
                self._parent = None
                yield from self._close()
                yield from result_events(
                    self._shown, call.id, call.outcome, call.arguments if call.edited else ""
                )
            case TurnEnded(record, ending):
                for role, pieces in self._held.items():
                    yield from self._rest(role, "".join(pieces))
                for each in pending_tool_calls(record.waits):
                    yield from self._call(each.id, each.name, each.arguments)
                yield from self._close()
                note_id = f"{self._turn_id}:failure"
                if has_failed(ending) and not self._is_own and note_id not in self._shown.message_ids:
                    yield from self._write(ASSISTANT, f"That turn failed. {ending.error}", note_id)
                    yield from self._close()
                if self._status:
                    yield self._progress(self._status, done=True)

    def _text(self, role: str, text: str) -> Events:
        if role in self._held:
            self._held[role].append(text)
        else:
            yield from self._write(role, text)

    def _rest(self, role: str, whole: str) -> Events:
        rest, last = lacking(whole, self._shown.texts[self._turn_id, role])
        # Where the two differ, the turn took another course. Only a run that asks for it is told again.
        if rest.strip() and (last or self._is_own):
            yield from self._write(role, rest, None if rest.startswith("\n\n") else last)

    def _write(self, role: str, text: str, message_id: str | None = None) -> Events:
        if self._open is None or self._open[0] != role:
            if not (text := text if message_id else text.lstrip("\n")):
                return
            yield from self._close()
            self._open = role, (key := message_id or next(self._new_ids))
            self._parent = key if role == ASSISTANT else None
            if role == REASONING:
                yield core.ReasoningStartEvent(message_id=key)
                yield core.ReasoningMessageStartEvent(message_id=key)
            else:
                yield core.TextMessageStartEvent(message_id=key, role="assistant")
        content = core.ReasoningMessageContentEvent if role == REASONING else core.TextMessageContentEvent
        yield content(message_id=self._open[1], delta=text)

    def _close(self) -> Events:
        if self._open:
            (role, key), self._open = self._open, None
            if role == REASONING:
                yield core.ReasoningMessageEndEvent(message_id=key)
                yield core.ReasoningEndEvent(message_id=key)
            else:
                yield core.TextMessageEndEvent(message_id=key)

    def _call(self, call_id: str, name: str, arguments: str) -> Events:
        if call_id in self._shown.calls:
            return
        self._shown.calls.add(call_id)
        yield from self._close()
        self._parent = self._parent or next(self._new_ids)
        yield core.ToolCallStartEvent(
            tool_call_id=call_id, tool_call_name=name, parent_message_id=self._parent
        )
        yield core.ToolCallArgsEvent(tool_call_id=call_id, delta=arguments)
        yield core.ToolCallEndEvent(tool_call_id=call_id)

    def _progress(self, text: str, done: bool) -> core.BaseEvent:
        self._status = text
        return core.ActivitySnapshotEvent(
            message_id=f"{self._turn_id}:{PROGRESS}",
            activity_type=PROGRESS,
            content={"text": text, "done": done},
        )
