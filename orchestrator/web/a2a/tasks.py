"""Shows a saga as a task."""

from collections.abc import Sequence

from a2a.types import Artifact, Message, Part, Role, Task, TaskState, TaskStatus
from google.protobuf.json_format import ParseDict, ParseError
from google.protobuf.struct_pb2 import Value
from google.protobuf.timestamp_pb2 import Timestamp

from engines.loop import announcements, values
from engines.loop.files import refs_in
from engines.loop.inputs import Resumption, UserMessage
from engines.loop.turn import Ending
from engines.loop.values import Json
from engines.loop.waits import Wait, WaitKind
from orchestrator.conversations.values import Saga, SagaStatus, TurnRecord
from orchestrator.conversations.views import WaitDetail
from orchestrator.web.a2a.files import FileParts

STATES: dict[SagaStatus, TaskState] = {
    "working": TaskState.TASK_STATE_WORKING,
    "waiting": TaskState.TASK_STATE_INPUT_REQUIRED,
    "succeeded": TaskState.TASK_STATE_COMPLETED,
    "failed": TaskState.TASK_STATE_FAILED,
    "cancelled": TaskState.TASK_STATE_CANCELED,
}
_DEEPEST_INPUT = 30
"""Protobuf takes 100 levels of messages, and spends three on a level of JSON."""


async def task_of(
    saga: Saga,
    files: FileParts,
    history_length: int | None = None,
    notice: str = "",
    *,
    with_artifacts: bool = True,
) -> Task:
    """The task, with the last messages of its history. `notice` goes before the text of its status."""
    task = Task(id=saga.id, context_id=saga.session_id, status=status_of(saga, notice))
    if marks := marks_of(saga):
        task.metadata.update(marks)
    if history_length != 0:
        history = _history(saga, files)
        task.history.extend(history[-history_length:] if history_length else history)
    if with_artifacts:
        results = [turn.ending for turn in saga.turns if turn.ending and is_result(turn.ending)]
        task.artifacts.extend(reply_artifact(number, each.result) for number, each in enumerate(results, 1))
        task.artifacts.extend(await files.artifacts(saga))
    return task


def marks_of(saga: Saga) -> Json:
    """The metadata that says that a person will answer a task, or that it is a person's reply."""
    ending = saga.ending or Ending("")
    marks = {"awaitsPerson": ending.awaits_person, "fromPerson": ending.from_person}
    return {name: True for name, holds in marks.items() if holds}


def is_result(ending: Ending) -> bool:
    """Whether a turn's reply is an artifact. One that reports a wait or a failure is a status message."""
    return bool(ending.result) and not (ending.announced or ending.failure)


def reply_artifact(number: int, text: str) -> Artifact:
    return Artifact(artifact_id=f"reply-{number}", name="reply", parts=[Part(text=text)])


def status_of(saga: Saga, notice: str = "") -> TaskStatus:
    changed_at = max(turn.finished_at or turn.created_at for turn in saga.turns)
    status = TaskStatus(state=STATES[saga.status], timestamp=timestamp(changed_at))
    if (ending := saga.ending) is None or saga.status == "succeeded":
        return status
    data: Json
    if waits := saga.waits:
        earlier = tuple(wait for wait in waits if wait not in ending.announced)
        text = _joined(notice, _reply_of(ending), announcements.remind(earlier))
        data = {"waits": [_wait_data(wait) for wait in waits]}
        if all(wait.kind is WaitKind.LINK for wait in waits):
            status.state = TaskState.TASK_STATE_AUTH_REQUIRED
    else:
        text, data = _reply_of(ending), {"error": ending.failure and ending.failure.code}
    parts = [Part(text=text), Part(data=ParseDict(data, Value()), media_type="application/json")]
    status.message.CopyFrom(message_in(saga, Role.ROLE_AGENT, _reply_id(saga.turns[-1]), parts))
    return status


def timestamp(seconds: float) -> Timestamp:
    moment = Timestamp()
    moment.FromMilliseconds(int(seconds * 1000))
    return moment


def message_in(saga: Saga, role: Role, message_id: str, parts: Sequence[Part]) -> Message:
    return Message(message_id=message_id, task_id=saga.id, context_id=saga.session_id, role=role, parts=parts)


def _history(saga: Saga, files: FileParts) -> list[Message]:
    history = []
    for turn in saga.turns:
        # With neither, a decision made elsewhere, a deadline or a run began the turn.
        given = turn.input
        if isinstance(given, UserMessage) and given.content:
            text = values.Message("user", given.content).text
            parts = [*([Part(text=text)] if text else []), *map(files.link, refs_in(given.content))]
            history.append(message_in(saga, Role.ROLE_USER, given.setup.message_id or turn.id, parts))
        elif isinstance(given, Resumption) and given.said:
            message_id = (given.setup and given.setup.message_id) or turn.id
            history.append(message_in(saga, Role.ROLE_USER, message_id, [Part(text=given.said)]))
        if turn.ending and (reply := _reply_of(turn.ending)):
            history.append(message_in(saga, Role.ROLE_AGENT, _reply_id(turn), [Part(text=reply)]))
    return history


def _wait_data(wait: Wait) -> Json:
    data = WaitDetail.of(wait).model_dump(mode="json")
    try:
        ParseDict(data["input"], Value(), max_recursion_depth=_DEEPEST_INPUT)
    except (ParseError, OverflowError):  # The text still has them.
        del data["input"]
    return data


def _reply_of(ending: Ending) -> str:
    return _joined(ending.failure.text if ending.failure else "", ending.result)


def _reply_id(turn: TurnRecord) -> str:
    return f"{turn.id}-reply"


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
