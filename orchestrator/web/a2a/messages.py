"""Turns a client's message into a submission."""

import json
from dataclasses import replace

from a2a.types import Message, Part, Role
from a2a.utils.errors import ContentTypeNotSupportedError
from fastapi import Request
from google.protobuf.json_format import MessageToDict
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from engines.loop.inputs import UserMessage
from engines.loop.submissions import Submission
from engines.loop.tasks import RequestOptions
from engines.loop.values import Caller
from engines.loop.waits import WAIT_ID
from orchestrator.conversations.values import Saga
from orchestrator.errors import RequestError
from orchestrator.web.context import check_session_id, request_info, validation_error

LONGEST_MESSAGE_ID = 256


class WaitAnswer(BaseModel):
    """The data part by which a program says which wait it answers."""

    model_config = ConfigDict(extra="forbid", strict=True)

    wait: str = Field(pattern=f"^{WAIT_ID.pattern}$")
    approve: bool | None = None
    text: str = ""


def new_task(request: Request, caller: Caller, message: Message, streamed: bool) -> Submission:
    """The submission of a message that names no task. It answers no wait, even one of its context."""
    return _submission(
        request, caller, message, session_id_of(message.context_id), _text_of(message), streamed
    )


def answer_to(saga: Saga, request: Request, caller: Caller, message: Message, streamed: bool) -> Submission:
    """The submission of a message to a task. It must answer one of that task's waits."""
    if message.context_id not in ("", saga.session_id):
        raise RequestError("contextId: the task is in another context. Leave it out, or give the task's own.")
    # Closed waits too: a repeat must reach the store, which knows it by its id.
    waits = tuple(wait.id for turn in saga.turns if turn.ending for wait in turn.ending.announced)
    text = _text_of(message)
    if given := _wait_answer(message):
        if given.wait not in waits:
            raise RequestError(f"wait: {given.wait} is not one of this task's waits.")
        waits, text = (given.wait,), given.text
        if given.approve is not None:
            text = f"{'approve' if given.approve else 'deny'} {given.wait}"
    return replace(_submission(request, caller, message, saga.session_id, text, streamed), answerable=waits)


def session_id_of(context_id: str) -> str | None:
    try:
        return check_session_id(context_id) if context_id else None
    except ValueError as error:
        raise RequestError(f"contextId: {error}.") from None


def _submission(
    request: Request, caller: Caller, message: Message, session_id: str | None, text: str, streamed: bool
) -> Submission:
    if not 0 < len(message.message_id) <= LONGEST_MESSAGE_ID:
        raise RequestError(f"messageId: give the message an id of 1 to {LONGEST_MESSAGE_ID} characters.")
    if message.role != Role.ROLE_USER:
        raise RequestError("role: a client's message has the user's role.")
    if not text.strip():
        raise RequestError("parts: they are missing or blank. Say what the agent should do.")
    # A retry may differ in its envelope and its metadata.
    repeated = Message(task_id=message.task_id, parts=message.parts).SerializeToString(deterministic=True)
    info = request_info(request, caller, session_id, True, key=f"a2a {message.message_id}", body=repeated)
    said = UserMessage(text, RequestOptions(streamed=streamed, message_id=message.message_id))
    return Submission(caller, session_id, said, info, sees_every_turn=True, answerable=())


def _text_of(message: Message) -> str:
    return "\n".join(filter(None, map(_part_text, message.parts)))


def _part_text(part: Part) -> str:
    match part.WhichOneof("content"):
        case "text":
            return part.text
        case "data":
            return json.dumps(_data_of(part), ensure_ascii=False, sort_keys=True)
    raise ContentTypeNotSupportedError("A part must have text or data.")


def _data_of(part: Part) -> object:
    try:
        text = json.dumps(MessageToDict(part.data))
    except ValueError:
        raise RequestError("parts: a number in a data part is not finite.") from None
    # Protobuf has only floats, and a model would pass on order 7 as 7.0.
    return json.loads(text, parse_float=lambda n: int(n[:-2]) if n.endswith(".0") else float(n))


def _wait_answer(message: Message) -> WaitAnswer | None:
    named = [part for part in message.parts if "wait" in part.data.struct_value.fields]
    if not named:
        return None
    if len(named) > 1:
        raise RequestError("parts: a message answers one wait. Send a message for each.")
    try:
        given = WaitAnswer.model_validate(_data_of(named[0]))
    except ValidationError as error:
        raise validation_error(error.errors(include_input=False)[0]) from None
    if (given.approve is None) == (not given.text.strip()):
        raise RequestError("parts: beside `wait`, give either `approve` or `text`.")
    return given
