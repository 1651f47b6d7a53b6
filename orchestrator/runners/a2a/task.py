"""A remote task as its events and snapshots build it up, and what it says in words."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from a2a import types
from a2a.types import TaskState
from google.protobuf.json_format import MessageToJson

from engines.loop.relay import BREAK
from engines.loop.runs import derive_id
from orchestrator.files import File, named
from orchestrator.runners.a2a.remote import Lost

MAX_ID_CHARS = 1000
_UNDER_WAY = (TaskState.TASK_STATE_UNSPECIFIED, TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)


@dataclass(slots=True)
class RemoteTask:
    id: str = ""
    context_id: str = ""
    status: types.TaskStatus = field(default_factory=types.TaskStatus)
    said: str = ""
    """The words of its status."""
    status_key: str = ""
    """A digest of its status, which tells a question from the same one asked again."""
    artifacts: dict[str, list[types.Part]] = field(default_factory=dict)
    last_message: types.Message | None = None
    """The agent's latest message, which is all that some agents give of their reply."""
    _shown: dict[str, list[str]] = field(default_factory=dict)
    """The text of each artifact that `take` has given so far."""
    _last_in_words: dict[str, types.Part | None] = field(default_factory=dict)
    _is_in_order: bool = True

    @property
    def is_under_way(self) -> bool:
        return self.status.state in _UNDER_WAY

    @property
    def is_asking(self) -> bool:
        return self.status.state == TaskState.TASK_STATE_INPUT_REQUIRED

    @property
    def question_key(self) -> str:
        """A digest of what it asks. The same words may come with other data."""
        return derive_id("asks", text_of(self.status.message.parts))

    @property
    def result(self) -> str:
        """Its artifacts, and its last words if they add anything."""
        text = BREAK.join(filter(None, map(text_of, self.artifacts.values())))
        said = text_of(self.status.message.parts)
        if not (text or said) and self.last_message:
            return text_of(self.last_message.parts)
        return text if said in text else BREAK.join(filter(None, (text, said)))

    @property
    def files(self) -> list[File]:
        """The files in its artifacts and its last words. An artifact's parts of one name are one file."""
        found: dict[tuple[int, str | int], list[types.Part]] = {}
        for group, parts in enumerate([*self.artifacts.values(), self.status.message.parts]):
            for at, part in enumerate(parts):
                if part.HasField("raw"):
                    found.setdefault((group, part.filename or at), []).append(part)
        return [_file_of(pieces, number) for number, pieces in enumerate(found.values(), 1)]

    def take(self, event: types.StreamResponse) -> str:
        """Apply an event, and give the text that it adds to the end of the artifacts."""
        match event.WhichOneof("payload"):
            case "task":
                task = event.task
                self._identify(task.id, task.context_id)
                self._hear(*task.history)
                self._set_status(task.status)
                self.artifacts = {}
                return "".join([self._add(artifact, append=False) for artifact in task.artifacts])
            case "status_update":
                self._identify(event.status_update.task_id, event.status_update.context_id)
                self._set_status(event.status_update.status)
            case "artifact_update":
                self._identify(event.artifact_update.task_id, event.artifact_update.context_id)
                return self._add(event.artifact_update.artifact, append=event.artifact_update.append)
            case "message" if self.id:
                self._hear(event.message)
            case "message":  # An agent that replies at once makes no task.
                self._identify("", event.message.context_id)
                self._set_status(
                    types.TaskStatus(state=TaskState.TASK_STATE_COMPLETED, message=event.message)
                )
        return ""

    def _identify(self, task_id: str, context_id: str) -> None:
        if max(len(task_id), len(context_id)) > MAX_ID_CHARS:
            raise Lost(f"it gave an id of over {MAX_ID_CHARS} characters")
        if self.id and task_id and task_id != self.id:
            raise Lost("it spoke of another task")
        self.id, self.context_id = self.id or task_id, context_id or self.context_id

    def _set_status(self, status: types.TaskStatus) -> None:
        self._hear(message := status.message)
        # Data beside the words is for programs.
        self.said = "\n".join(part.text for part in message.parts if part.text) or text_of(message.parts)
        self.status_key = derive_id("status", self.said, message.message_id or str(status.timestamp))
        self.status = status
        if self.is_asking:  # A question is no reply.
            self.last_message = None

    def _hear(self, *messages: types.Message) -> None:
        for message in messages:
            if message.parts and message.role != types.Role.ROLE_USER:
                self.last_message = message

    def _add(self, artifact: types.Artifact, *, append: bool) -> str:
        key = artifact.artifact_id
        parts = self.artifacts[key] = self.artifacts.get(key, []) if append else []
        last = self._last_in_words.get(key) if append else None
        text = text_of(artifact.parts, after=last)
        self._last_in_words[key] = next(filter(_has_words, reversed(artifact.parts)), last)
        parts += artifact.parts
        if not append and key in self._shown and self._is_in_order:
            shown = "".join(self._shown[key])
            self._is_in_order &= text.startswith(shown)
            text = text[len(shown) :]
        if not text:
            return ""
        # What was shown cannot be taken back, so after a change further up only the result is whole.
        self._is_in_order &= key not in self._shown or key == next(reversed(self._shown))
        lead = BREAK if self._shown and key not in self._shown else ""
        self._shown.setdefault(key, []).append(text)
        return lead + text if self._is_in_order else ""


def text_of(parts: Iterable[types.Part], after: types.Part | None = None) -> str:
    """Parts as text. Neighbouring text parts are pieces of one stream, and any other has its own line."""
    pieces = []
    for part in filter(_has_words, parts):
        if after is not None and not (after.HasField("text") and part.HasField("text")):
            pieces.append("\n")
        pieces.append(_in_words(part))
        after = part
    return "".join(pieces)


def _has_words(part: types.Part) -> bool:
    return not part.HasField("raw")


def _in_words(part: types.Part) -> str:
    if part.HasField("url"):
        return f"[{part.filename or 'A file'}, at {part.url}]"
    if not part.HasField("data"):
        return part.text
    try:
        # Protobuf has no whole numbers, and no order of keys.
        data = json.loads(MessageToJson(part.data, indent=None), parse_float=_number)
    except ValueError:
        return "[Data that is not JSON.]"
    return json.dumps(data, ensure_ascii=False, sort_keys=True)


def _number(text: str) -> float:
    return int(text[:-2]) if text.endswith(".0") else float(text)


def _file_of(pieces: list[types.Part], number: int) -> File:
    name, media_type, content = (
        pieces[0].filename,
        pieces[0].media_type,
        b"".join(each.raw for each in pieces),
    )
    return File(name, content, media_type) if name else named(f"file-{number}", content, media_type)
