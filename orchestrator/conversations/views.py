"""Turns, waits and conversations as clients see them."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Literal, Self
from urllib.parse import quote

from pydantic import BaseModel, Field

from engines.loop.values import FileRef, Json, ModelUsage, Usage
from engines.loop.waits import Wait, WaitKind
from orchestrator.store.records import ConversationRecord, TurnRecord


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def page_path(session_id: str) -> str:
    """A conversation's path under `/sessions`. A browser would take `.` and `..` out of a path."""
    return f"/c/?id={session_id}" if session_id in (".", "..") else f"/c/{quote(session_id, safe='')}"


class WaitView(BaseModel):
    id: str
    kind: Literal["approval", "link", "question", "client_tool"]
    deadline: datetime

    @classmethod
    def of(cls, wait: Wait) -> Self:
        return cls.model_validate({"id": wait.id, "kind": wait.kind.value, "deadline": moment(wait.deadline)})


class WaitDetail(WaitView):
    tool: str = ""
    input: Json = Field(default_factory=dict)
    approver_roles: tuple[str, ...] = ()

    @classmethod
    def of(cls, wait: Wait) -> Self:
        more = {"tool": wait.tool, "input": wait.arguments, "approver_roles": wait.approver_roles}
        return super().of(wait).model_copy(update=more)


class PendingToolCall(BaseModel):
    id: str
    name: str
    arguments: str


class IdentityLink(BaseModel):
    provider: str
    subject: str


class UsageView(BaseModel):
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    reasoning_tokens: int
    cost: float | None = Field(None, description="In US dollars, for the models whose price is known.")


class ModelUsageView(UsageView):
    model: str | None = None
    agent: str | None = None


class TotalUsageView(UsageView):
    models: list[ModelUsageView]

    @classmethod
    def of(cls, total: Usage, parts: Iterable[ModelUsage], **more: object) -> Self:
        models = [{"model": each.model or None, "agent": each.agent, **asdict(each.usage)} for each in parts]
        return cls.model_validate({**asdict(total), "models": models, **more})


class TurnView(BaseModel):
    id: str
    status: Literal["pending", "succeeded", "failed"]
    session_id: str
    number: int
    result: str | None = None
    error: str | None = None
    reasoning: str | None = None
    notes: list[str] | None = Field(None, description="What would follow the result, if that were not JSON.")
    files: list[FileRef] | None = Field(None, description="The files that its calls returned.")
    model: str | None = Field(None, description="The model that answered, which may be a fallback.")
    read_by: str | None = Field(None, description="The turn that has read this steering message.")
    awaits_person: bool | None = Field(None, description="True if a person will answer, not the agent.")
    from_person: bool | None = Field(None, description="True if the result is that person's reply.")
    waits: list[WaitView]
    usage: TotalUsageView | None = None
    created_at: datetime
    finished_at: datetime | None = None
    # The names that existing gateways read.
    pendingToolCalls: list[PendingToolCall] | None = None
    identityLinkPending: bool | None = None
    identityLink: IdentityLink | None = None
    remoteControlUrl: str | None = None

    @classmethod
    def of(cls, record: TurnRecord) -> Self:
        view = cls(
            id=record.id,
            status="pending",
            session_id=record.session_id,
            number=record.number,
            read_by=record.read_by,
            waits=[WaitView.of(wait) for wait in record.waits],
            created_at=moment(record.created_at),
            finished_at=moment(record.finished_at) if record.finished_at else None,
            remoteControlUrl=record.remote_url,
        )
        if ending := record.ending:
            view.status = "failed" if ending.failure else "succeeded"
            view.result = (ending.result or None) if ending.failure else ending.result
            view.error, view.files = ending.error, list(ending.files) or None
            view.reasoning, view.notes = ending.reasoning or None, list(ending.notes) or None
            view.model, view.usage = ending.model or None, TotalUsageView.of(ending.usage, ending.spent)
            view.awaits_person, view.from_person = ending.awaits_person or None, ending.from_person or None
        view.pendingToolCalls = pending_tool_calls(record.waits) or None
        if link := next((link for wait in record.waits for link in wait.links), None):
            view.identityLinkPending = True
            view.identityLink = IdentityLink(provider=link.provider, subject=link.owner)
        return view


def pending_tool_calls(waits: tuple[Wait, ...]) -> list[PendingToolCall]:
    return [
        PendingToolCall(id=wait.id, name=wait.tool, arguments=json.dumps(wait.arguments, ensure_ascii=False))
        for wait in waits
        if wait.kind is WaitKind.CLIENT_TOOL
    ]


class WakeUp(BaseModel):
    at: datetime
    note: str


class ConversationView(BaseModel):
    id: str = Field(description="The conversation's own id, by which an operator takes it over.")
    session_id: str
    status: Literal["open", "abandoned"]
    engine: str
    deadline: datetime
    waits: list[WaitView]
    wake_ups: list[WakeUp]
    takeover: Literal["requested", "held"] | None = Field(
        None, description="Whether a person has been asked for, or has taken over."
    )
    created_at: datetime
    updated_at: datetime

    @classmethod
    def of(cls, record: ConversationRecord, **more: object) -> Self:
        names = ConversationView.model_fields.keys() - {"wake_ups", "takeover"}
        fields = {name: getattr(record, name) for name in names}
        fields["takeover"] = "held" if record.held_by else "requested" if record.awaits_person_since else None
        fields["waits"] = [WaitView.of(wait) for wait in record.waits if wait.kind is not WaitKind.WAKE]
        wake_ups = [
            WakeUp(at=moment(w.deadline), note=w.text) for w in record.waits if w.kind is WaitKind.WAKE
        ]
        return cls.model_validate({**fields, "wake_ups": wake_ups, **more})
