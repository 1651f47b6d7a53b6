"""`/conversations`, `/approvals`, and the erasure of a subject."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field, StrictBool

from engines.loop.values import Json
from orchestrator.conversations.answers import LONGEST_REASON
from orchestrator.conversations.edits import check_unknown_fields
from orchestrator.conversations.values import StoredWait
from orchestrator.conversations.views import ConversationView, TurnView, WaitDetail, moment
from orchestrator.errors import NotFound
from orchestrator.web.api.messages import MessageList, read_messages
from orchestrator.web.context import ApiContext, CurrentCaller, JsonBody

Limit = Annotated[int, Query(ge=1, le=1000)]
After = Annotated[int, Query(ge=0, lt=2**31)]


class ConversationList(BaseModel):
    data: list[ConversationView]
    has_more: bool


class ConversationPage(ConversationView):
    turns: list[TurnView]
    has_more: bool


class Approval(WaitDetail):
    subject: str
    sender: str | None
    turn_id: str
    created_at: datetime


class ApprovalList(BaseModel):
    data: list[Approval]
    has_more: bool


class Decision(BaseModel):
    model_config = ConfigDict(extra="allow")

    approve: StrictBool
    arguments: Json | None = Field(None, description="All the arguments to run with, in place of the call's.")
    reason: str | None = Field(
        None,
        max_length=LONGEST_REASON,
        description="The requester, the model and holders of a share link can read it.",
    )


class Decided(BaseModel):
    turn_id: str


class Erased(BaseModel):
    conversations: int
    pending: int = Field(
        0, description="How many of them are out of reach, and stored until an undoing ends."
    )


STILL_UNDOING: dict[int | str, Json] = {
    202: {"model": Erased, "description": "An undoing is still under way"}
}


def router(api: ApiContext) -> APIRouter:
    routes = APIRouter(tags=["conversations"])
    conversations = api.conversations

    @routes.get("/conversations")
    async def list_conversations(
        caller: CurrentCaller, limit: Limit = 100, after: str | None = None
    ) -> ConversationList:
        """The caller's conversations, newest first. `after` is the last session id of the page before."""
        start = await conversations.conversation(caller, after) if after else None
        found = await conversations.newest(caller, start, limit + 1)
        return ConversationList(
            data=[ConversationView.of(each) for each in found[:limit]], has_more=len(found) > limit
        )

    @routes.get(
        "/conversations/{session_id:path}/messages",
        response_model=MessageList,
        response_model_exclude_none=True,
    )
    async def list_messages(
        caller: CurrentCaller, session_id: str, limit: Limit = 100, after: After = 0
    ) -> MessageList | Response:
        """A conversation's messages, with calls and results. An operator may give a conversation's id."""
        # A session id may itself end in "/messages", and this path then names that conversation.
        with suppress(NotFound):
            page = await read_conversation(caller, f"{session_id}/messages", limit, after)
            return Response(page.model_dump_json(exclude_none=True), media_type="application/json")
        return await read_messages(api, caller, session_id, after, limit)

    @routes.get("/conversations/{session_id:path}", response_model_exclude_none=True)
    async def read_conversation(
        caller: CurrentCaller, session_id: str, limit: Limit = 100, after: After = 0
    ) -> ConversationPage:
        """A conversation and its turns, oldest first. `after` is the last turn number of the page before."""
        record = await conversations.conversation(caller, session_id)
        turns = await conversations.turns(record.id, after, limit + 1)
        return ConversationPage.of(
            record, turns=[TurnView.of(turn) for turn in turns[:limit]], has_more=len(turns) > limit
        )

    @routes.delete(
        "/conversations/{session_id:path}", responses=STILL_UNDOING, response_model_exclude_defaults=True
    )
    async def erase_conversation(caller: CurrentCaller, session_id: str, response: Response) -> Erased:
        """Cancel what is running, and erase the conversation."""
        gone = await conversations.erase((await conversations.conversation(caller, session_id)).id)
        return erased(response, 1, int(not gone))

    @routes.delete("/subjects/{subject:path}", responses=STILL_UNDOING, response_model_exclude_defaults=True)
    async def erase_subject(caller: CurrentCaller, subject: str, response: Response) -> Erased:
        """Erase all of a subject's data: one's own or, for an operator, anyone's."""
        # Senders who share a subject do not each own it.
        own = caller.subject == subject and caller.sender is None
        may = own or api.settings.agent_operator_role in caller.roles
        if not (may and subject and subject.isprintable()):
            raise NotFound("There is no such subject.")
        if not own:
            # First, because an erasure takes many commits, and can stop half-way.
            await api.audit.record("erasure", "ordered", subject, by=caller)
        return erased(response, *await conversations.erase_subject(subject))

    @routes.get("/approvals")
    async def list_approvals(
        caller: CurrentCaller, limit: Limit = 1000, after: str | None = None
    ) -> ApprovalList:
        """The approvals that the caller may decide, oldest first. `after` is the last id of a page."""
        found = await conversations.approvals.open_for(caller, limit + 1, after)
        return ApprovalList(data=[_approval(each) for each in found[:limit]], has_more=len(found) > limit)

    @routes.post("/approvals/{approval_id}")
    async def decide(caller: CurrentCaller, decision: JsonBody[Decision], approval_id: str) -> Decided:
        """Approve a call, as it is or with other arguments, or deny it. A repeat gives the same turn."""
        if decision.approve and decision.model_extra:
            wait = (await conversations.approvals.get(caller, approval_id)).wait
            check_unknown_fields(wait, decision.model_extra, "To edit it, send all of its `arguments`.")
        how = decision.approve, decision.reason or "", decision.arguments
        return Decided(turn_id=await conversations.approvals.decide(caller, approval_id, *how))

    return routes


def erased(response: Response, count: int, pending: int) -> Erased:
    response.status_code = 202 if pending else 200
    return Erased(conversations=count, pending=pending)


def _approval(stored: StoredWait) -> Approval:
    owner, created_at = stored.wait.owner, moment(stored.created_at)
    more = {"subject": owner.subject, "sender": owner.sender, "turn_id": stored.turn_id}
    return Approval(**dict(WaitDetail.of(stored.wait), **more), created_at=created_at)
