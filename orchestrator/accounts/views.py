"""Linked accounts as their owner sees them. No credential is ever among the fields."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field

from orchestrator.accounts.flows import Flow
from orchestrator.accounts.providers import FlowKind
from orchestrator.conversations.views import moment


class LinkPrompt(BaseModel):
    flow: FlowKind
    url: str
    user_code: str | None = None
    expires_at: datetime
    cookie: str | None = Field(None, exclude=True, repr=False)

    @classmethod
    def of(cls, flow: Flow) -> Self:
        return cls(
            flow="device" if flow.stage == "device" else "authcode",
            url=flow.url,
            user_code=flow.user_code,
            expires_at=moment(flow.expires_at),
            cookie=flow.cookie,
        )


class AccountView(BaseModel):
    provider: str
    linked: bool
    flows: tuple[FlowKind, ...]
    login: str | None = None
    linked_at: datetime | None = None
    expires_at: datetime | None = None
    pending: LinkPrompt | None = None
