"""A wait as an AG-UI interrupt, and the payload of a resume as its answer."""

import json
from contextlib import suppress
from typing import Any

from ag_ui import core
from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError
from pydantic_core import from_json

from engines.loop import announcements
from engines.loop.values import Caller, Json
from engines.loop.waits import Wait, WaitKind
from orchestrator.conversations.answers import Answer
from orchestrator.conversations.views import moment
from orchestrator.web.context import validation_error

AWAITING_APPROVER = "agent-orchestrator:awaiting_approver"
LINK_ACCOUNT = "agent-orchestrator:link_account"
INTERRUPTING = (WaitKind.APPROVAL, WaitKind.QUESTION, WaitKind.LINK)


class Decision(BaseModel):
    # A field that we do not know may be an edit, and the call must not run as if it had been made.
    model_config = ConfigDict(extra="forbid")

    approved: StrictBool
    reason: str | None = None


class EditableDecision(Decision):
    editedArgs: Json | None = Field(None, description="All the arguments to run with, in place of its own.")


class LinkCode(BaseModel):
    code: str = Field("", description="The code that confirms the link, if one was shown.")


_ANSWER = {"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]}
_DECISION, _LINK_CODE = Decision.model_json_schema(), LinkCode.model_json_schema()
_EDITABLE = EditableDecision.model_json_schema()


def closes_elsewhere(wait: Wait, caller: Caller) -> bool:
    """Whether the front end can only wait: for someone else's decision, or for an account to be linked."""
    return wait.kind is WaitKind.LINK or not wait.may_decide(caller)


def interrupt_of(wait: Wait, caller: Caller) -> core.Interrupt:
    def interrupt(reason: str, message: str, schema: Json | None, **more: object) -> core.Interrupt:
        return core.Interrupt(
            id=wait.id,
            reason=reason,
            message=message,
            tool_call_id=None if wait.kind is WaitKind.QUESTION else wait.task_id,
            response_schema=schema,
            expires_at=moment(wait.deadline).isoformat(timespec="seconds"),
            metadata=more or None,
        )

    if wait.kind is WaitKind.QUESTION:
        return interrupt("input_required", wait.text, _ANSWER)
    if wait.kind is WaitKind.LINK:
        providers = [link.provider for link in wait.links]
        return interrupt(LINK_ACCOUNT, wait.text, _LINK_CODE, tool=wait.tool, providers=providers)
    what = f"`{wait.tool}` with `{announcements.show(wait.arguments)}`"
    call = {"tool": wait.tool, "arguments": wait.arguments}
    if wait.may_decide(caller):
        return interrupt("tool_call", f"Run {what}?", _EDITABLE if wait.is_editable else _DECISION, **call)
    message = f"Someone else with the role {' or '.join(wait.approver_roles)} must approve {what}."
    return interrupt(AWAITING_APPROVER, message, None, **call, approverRoles=wait.approver_roles)


def answer_of(wait: Wait, payload: Any) -> Answer:
    """The answer in a payload. A bare boolean or string stands for the object that would hold it."""
    try:
        if wait.kind is WaitKind.APPROVAL:
            decision = EditableDecision.model_validate(_as_object(payload))
            return Answer(decision.approved, decision.reason or "", decision.editedArgs)
        if wait.kind is WaitKind.LINK:
            return Answer(text=payload if isinstance(payload, str) else LinkCode.model_validate(payload).code)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise validation_error({**first, "loc": ("resume", wait.id, "payload", *first["loc"])}) from None
    answer = payload["answer"] if isinstance(payload, dict) and payload.keys() == {"answer"} else payload
    return Answer(text=answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False))


def _as_object(payload: Any) -> Json:
    if isinstance(payload, str):  # CopilotKit sends what a front-end tool returned as JSON text.
        with suppress(ValueError):
            payload = from_json(payload)
    return payload if isinstance(payload, dict) else {"approved": payload}
