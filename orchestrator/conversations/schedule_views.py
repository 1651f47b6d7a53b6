"""Schedules as clients see them."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from engines.loop import cron
from orchestrator.conversations.views import moment
from orchestrator.store.firing import LastFiring
from orchestrator.store.schedules import StoredSchedule


class FiringView(BaseModel):
    turn_id: str
    at: datetime
    status: Literal["pending", "waiting", "succeeded", "failed"]
    error: str | None

    @classmethod
    def of(cls, last: LastFiring) -> Self:
        ended = "waiting" if last.is_waiting else "failed" if last.error else "succeeded"
        fields = {"turn_id": last.turn_id, "at": moment(last.at), "error": last.error}
        return cls.model_validate(fields | {"status": "pending" if last.is_running else ended})


class ScheduleView(BaseModel):
    id: str
    cron: str
    time_zone: str
    description: str = Field(description="The cron expression in English.")
    request: str
    session_id: str
    conversation_id: str = Field(exclude=True)
    subject: str
    sender: str | None
    roles: tuple[str, ...]
    manifest: str | None = Field(description="The name of the manifest that makes it, if one does.")
    status: Literal["active", "lapsed"]
    created_at: datetime
    next_at: datetime
    firings: int
    last_firing: FiringView | None
    skipped: str | None = Field(description="Why its last time passed without a turn, if it did.")

    @property
    def next_in_its_zone(self) -> str:
        return cron.local_time(self.next_at.timestamp(), self.time_zone)

    @classmethod
    def of(cls, stored: StoredSchedule, last: LastFiring | None, *, lapsed: bool) -> Self:
        schedule = stored.schedule
        return cls(
            id=schedule.id,
            cron=schedule.cron,
            time_zone=schedule.time_zone,
            description=cron.in_words(schedule.cron),
            request=schedule.request,
            session_id=stored.session_id,
            conversation_id=stored.conversation_id,
            subject=schedule.caller.subject,
            sender=schedule.caller.sender,
            roles=schedule.caller.roles,
            manifest=schedule.name,
            status="lapsed" if lapsed else "active",
            created_at=moment(stored.created_at),
            next_at=moment(stored.next_at),
            firings=stored.firings,
            last_firing=FiringView.of(last) if last else None,
            skipped=stored.skipped,
        )
