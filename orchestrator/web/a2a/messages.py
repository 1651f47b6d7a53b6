"""Turns a client's message into a submission."""

import json

from a2a.types import Message, Part, Role
from fastapi import Request
from google.protobuf.json_format import MessageToDict
from pydantic import BaseModel, ConfigDict, ValidationError

from engines.loop.inputs import UserMessage
from engines.loop.submissions import Submission
from engines.loop.tasks import RequestOptions
from engines.loop.values import Caller, Content, Json
from engines.loop.waits import WaitKind
from orchestrator.conversations.answers import Answer
from orchestrator.conversations.values import Saga
from orchestrator.errors import RequestError
from orchestrator.web.a2a.files import FileParts
from orchestrator.web.context import check_session_id, request_info, validation_error

LONGEST_MESSAGE_ID = 256


class WaitAnswer(BaseModel):
    """The data part by which a program says which wait it answers."""

    model_config = ConfigDict(extra="forbid", strict=True)

    wait: str
    approve: bool | None = None
    arguments: Json | None = None
    text: str = ""


def submission_of(
    request: Request, caller: Caller, message: Message, files: FileParts, saga: Saga | None, streamed: bool
) -> Submission:
    """A message to a task must answer one of its waits. Any other answers none, even in the same context."""
    if not 0 < len(message.message_id) <= LONGEST_MESSAGE_ID:
        raise RequestError(f"messageId: give the message an id of 1 to {LONGEST_MESSAGE_ID} characters.")
    if message.role != Role.ROLE_USER:
        raise RequestError("role: a client's message has the user's role.")
    session_id, content = session_id_of(message.context_id), _content_of(message, files)
    answerable: tuple[str, ...] = ()
    if saga:
        if session_id not in (None, saga.session_id):
            raise RequestError("contextId: the task is in another context. Leave it out, or give its own.")
        if not isinstance(content, str):
            raise RequestError("parts: an answer cannot carry a file. Leave out taskId to begin a new task.")
        session_id, (answerable, content) = saga.session_id, _answer(saga, message, content)
    # A retry may differ in its envelope and its metadata.
    repeated = Message(task_id=message.task_id, parts=message.parts).SerializeToString(deterministic=True)
    info = request_info(request, caller, session_id, True, key=f"a2a {message.message_id}", body=repeated)
    # A task's status says what it waits for, and only a message to that task can answer.
    setup = RequestOptions(streamed=streamed, message_id=message.message_id, decides_in_words=False)
    said = UserMessage(content, setup)
    return Submission(caller, session_id, said, info, sees_every_turn=True, answerable=answerable)


def edit_in(message: Message) -> dict[str, Answer]:
    """The decision in a message that brings arguments, which the words of a chat cannot carry."""
    given = _wait_answer(message)
    if given is None or given.arguments is None:
        return {}
    return {given.wait: Answer(given.approve, arguments=given.arguments)}


def session_id_of(context_id: str) -> str | None:
    try:
        return check_session_id(context_id) if context_id else None
    except ValueError as error:
        raise RequestError(f"contextId: {error}.") from None


def _content_of(message: Message, files: FileParts) -> Content:
    parts: list[Json] = []
    for part in message.parts:
        match part.WhichOneof("content"):
            case "text":
                parts += [{"type": "text", "text": part.text}] if part.text.strip() else []
            case "data":
                text = json.dumps(_data_of(part), ensure_ascii=False, sort_keys=True)
                parts.append({"type": "text", "text": text})
            case "raw" | "url":
                parts.append(files.attachment(part))
            case _:
                raise RequestError("parts: each must have text, data or a file.")
    if not parts:
        raise RequestError("parts: they are missing or blank. Say what the agent should do.")
    is_text = all(part["type"] == "text" for part in parts)
    return "\n".join(part["text"] for part in parts) if is_text else parts


def _answer(saga: Saga, message: Message, text: str) -> tuple[tuple[str, ...], str]:
    """The waits that a message may close, and what it says in the words of a chat."""
    # Closed waits too: a repeat must reach the store, which knows it by its id.
    waits = {wait.id: wait for turn in saga.turns if turn.ending for wait in turn.ending.announced}
    if (given := _wait_answer(message)) is None:
        return tuple(waits), text
    if given.wait not in waits:
        raise RequestError("wait: that is not one of this task's waits.")
    if waits[given.wait].kind is not WaitKind.APPROVAL:
        if given.approve is not None or given.arguments is not None or not given.text.strip():
            raise RequestError(f"{given.wait} is not an approval. Give `text`, and not `approve`.")
        return (given.wait,), given.text
    if given.approve is None or given.text:
        raise RequestError(f"{given.wait} is an approval. Give `approve`, and not `text`.")
    return (given.wait,), "approve" if given.approve else "deny"


def _data_of(part: Part) -> object:
    try:
        text = json.dumps(MessageToDict(part.data))
    except ValueError:
        raise RequestError("parts: a number in a data part is not finite.") from None
    # Protobuf has only floats, and a model would pass on order 7 as 7.0.
    return json.loads(text, parse_float=lambda n: int(n[:-2]) if n.endswith(".0") else float(n))


def _wait_answer(message: Message) -> WaitAnswer | None:
    def names_a_wait(part: Part) -> bool:
        wait = part.data.struct_value.fields.get("wait")
        return wait is not None and wait.string_value.startswith("wait-")

    named = list(filter(names_a_wait, message.parts))
    if len(named) > 1:
        raise RequestError("parts: a message answers one wait. Send a message for each.")
    try:
        return WaitAnswer.model_validate(_data_of(named[0])) if named else None
    except ValidationError as error:
        raise validation_error(error.errors(include_input=False)[0]) from None
