"""`/turns/{turn_id}/prompts`: what each model call was sent, for operators."""

from datetime import datetime
from typing import Literal, Self

from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field

from engines.loop.values import Caller, Json, chat_form
from orchestrator.conversations.messages import PromptRef, WholePrompt
from orchestrator.conversations.views import moment
from orchestrator.errors import Forbidden
from orchestrator.web.context import ApiContext, CurrentCaller


class PromptSummary(BaseModel):
    number: int
    conversation_id: str
    at: datetime
    purpose: Literal["reply", "summary"]
    agent: str | None
    model: str = Field(description="The Model's name, or the name in the settings.")
    provider: str
    provider_model: str | None
    error: str | None

    @classmethod
    def of(cls, ref: PromptRef, **more: object) -> Self:
        record = ref.record
        names = ("purpose", "agent", "model", "provider", "provider_model", "error")
        fields = {name: getattr(record, name) for name in names}
        place = {"number": ref.number, "conversation_id": ref.turn.conversation_id, "at": moment(record.at)}
        return cls.model_validate({**fields, **place, **more})


class PromptList(BaseModel):
    data: list[PromptSummary]


class PromptView(PromptSummary):
    messages: list[Json] = Field(description="Chat-completions messages. The instructions are the first.")
    tools: list[Json]
    options: Json


async def audited_prompt(api: ApiContext, operator: Caller, ref: PromptRef) -> WholePrompt:
    turn = ref.turn
    # Before anything is shown: a visit that cannot be recorded does not happen.
    await api.audit.record(
        "prompt", "viewed", turn.subject, operator, turn.conversation_id, turn.id, {"number": ref.number}
    )
    return await api.conversations.messages.prompt(ref)


def router(api: ApiContext) -> APIRouter:
    async def require_operator(caller: CurrentCaller) -> None:
        if (role := api.settings.agent_operator_role) not in caller.roles:
            raise Forbidden(f"Only a caller with the role {role} may read prompts.")

    routes = APIRouter(dependencies=[Depends(require_operator)])

    @routes.get("/turns/{turn_id}/prompts")
    async def list_prompts(turn_id: str) -> PromptList:
        """A turn's requests to models, in order and without their content, for operators."""
        turn = await api.conversations.messages.turn(turn_id)
        numbers = range(1, len(turn.progress.prompts) + 1)
        return PromptList(data=[PromptSummary.of(PromptRef(turn, number)) for number in numbers])

    @routes.get("/turns/{turn_id}/prompts/{number}")
    async def read_prompt(caller: CurrentCaller, turn_id: str, number: int) -> PromptView:
        """What one request to a model held, for operators. Each reading is in the audit log."""
        ref = await api.conversations.messages.find_prompt(turn_id, number)
        whole = await audited_prompt(api, caller, ref)
        messages = [chat_form(message) for message in whole.messages]
        return PromptView.of(ref, messages=messages, tools=whole.tools, options=whole.options)

    return routes
