"""`/takeovers`, and an operator's routes under a conversation's own id: take it over, reply, hand it back."""

from contextlib import suppress
from datetime import datetime
from typing import Self

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from orchestrator.conversations.takeovers import QueueEntry
from orchestrator.conversations.views import moment
from orchestrator.errors import NotFound
from orchestrator.web.api.conversations import Limit, erased
from orchestrator.web.context import (
    TURN_HEADERS,
    ApiContext,
    CurrentCaller,
    JsonBody,
    header_docs,
    request_info,
)


class Takeover(BaseModel):
    conversation_id: str
    subject: str
    session_id: str
    held_by: str | None = Field(description="The operator who holds it. Null while the agent does.")
    held_until: datetime | None = Field(description="When the hold lapses, unless it is renewed.")
    awaits_person_since: datetime | None = Field(description="Null unless the user waits for a person.")

    @classmethod
    def of(cls, entry: QueueEntry) -> Self:
        until, since = entry.held_until, entry.awaits_person_since
        return cls(
            conversation_id=entry.id,
            subject=entry.subject,
            session_id=entry.session_id,
            held_by=entry.held_by,
            held_until=moment(until) if until else None,
            awaits_person_since=moment(since) if since else None,
        )


class TakeoverList(BaseModel):
    data: list[Takeover]
    has_more: bool


class HandedBack(BaseModel):
    unanswered: bool = Field(description="Whether the user was waiting for a person's reply.")


class OperatorReply(BaseModel):
    text: str


class Replied(BaseModel):
    turn_id: str


def router(api: ApiContext) -> APIRouter:
    routes = APIRouter(tags=["takeover"])
    takeovers, conversations = api.takeovers, api.conversations

    @routes.get("/takeovers")
    async def list_takeovers(
        caller: CurrentCaller, limit: Limit = 100, after: str | None = None
    ) -> TakeoverList:
        """The conversations that wait for a person, the longest first, and then the others that are held."""
        found = await takeovers.queue(caller, limit + 1, after)
        return TakeoverList(data=[*map(Takeover.of, found[:limit])], has_more=len(found) > limit)

    @routes.post("/conversations/{conversation_id}/takeover")
    async def take_over(caller: CurrentCaller, conversation_id: str, force: bool = False) -> Takeover:
        """Pause the agent. A repeat renews the hold, and `force` takes it from another operator."""
        await takeovers.take(caller, conversation_id, force)
        return Takeover.of(await takeovers.entry(caller, conversation_id))

    @routes.delete("/conversations/{conversation_id}/takeover", response_model=HandedBack)
    async def hand_back(
        caller: CurrentCaller, conversation_id: str, response: Response, force: bool = False
    ) -> HandedBack | Response:
        """Hand the conversation back to the agent, or dismiss the agent's request for a person."""
        # A session id may itself end in "/takeover", and this path then names that conversation.
        with suppress(NotFound):
            own = await conversations.conversation(caller, f"{conversation_id}/takeover")
            body = erased(response, 1, int(not await conversations.erase(own.id)))
            text = body.model_dump_json(exclude_defaults=True)
            return Response(text, response.status_code, media_type="application/json")
        return HandedBack(unanswered=await takeovers.hand_back(caller, conversation_id, force))

    @routes.post(
        "/conversations/{conversation_id}/replies",
        openapi_extra=header_docs({"Idempotency-Key": TURN_HEADERS["Idempotency-Key"]}),
    )
    async def reply(
        request: Request, caller: CurrentCaller, conversation_id: str, body: JsonBody[OperatorReply]
    ) -> Replied:
        """Reply to the user as a person. The caller must hold the conversation."""
        request_key = request_info(request, caller, None, has_record=False).request_key
        return Replied(turn_id=await takeovers.reply(caller, conversation_id, body.text, request_key))

    return routes
