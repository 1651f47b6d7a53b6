"""Every pause is a wait, and every wait closes once."""

import re
from dataclasses import dataclass
from enum import StrEnum

from engines.loop.gate import Link
from engines.loop.tasks import ResumePoint
from engines.loop.values import Caller, Json

WAIT_ID = re.compile(r"wait-[0-9a-f]{32}")


class WaitKind(StrEnum):
    APPROVAL = "approval"
    LINK = "link"
    QUESTION = "question"
    CLIENT_TOOL = "client_tool"
    WAKE = "wake"


class Closing(StrEnum):
    APPROVED = "approved"
    DENIED = "denied"
    ANSWERED = "answered"
    LINKED = "linked"
    EXPIRED = "expired"
    CANCELLED = "cancelled"
    WITHDRAWN = "withdrawn"
    """The wait is no longer needed, so nothing resumes."""


@dataclass(frozen=True, slots=True)
class Wait:
    id: str
    kind: WaitKind
    owner: Caller
    deadline: float
    task_id: str
    tool: str
    arguments: Json
    text: str = ""
    """The question, the instructions for linking, or the note for a wake-up."""
    approver_roles: tuple[str, ...] = ()
    digest: str | None = None
    links: tuple[Link, ...] = ()
    run_id: str | None = None
    """The pod agent's run that is held up by this wait."""
    outer_run_id: str | None = None
    """The agent's run that has called `run_id` as a tool, and so is held up too."""
    original: Json | None = None
    """The arguments that were asked for, if the approver put others in their place."""
    edit_schema: Json | None = None
    """The schema of the arguments of a call that an agent makes itself, if that agent takes an edit."""

    @property
    def is_editable(self) -> bool:
        return bool(self.digest) or self.edit_schema is not None

    @property
    def held_up(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.run_id, self.outer_run_id)))

    def may_decide(self, caller: Caller) -> bool:
        if self.kind is WaitKind.APPROVAL and self.approver_roles:
            # Roles belong to a token, so senders who share one are not a second pair of eyes.
            return caller.has_any(self.approver_roles) and caller.subject != self.owner.subject
        return caller.is_same_person(self.owner)

    def resumes(self, closing: Closing) -> bool:
        # A client that never sent its tool's result is gone; a model's answer would reach nobody.
        unattended = self.kind is WaitKind.CLIENT_TOOL and closing is Closing.EXPIRED
        return closing is not Closing.WITHDRAWN and not unattended


@dataclass(frozen=True, slots=True)
class Resolution:
    wait: Wait
    bookmark: ResumePoint
    closing: Closing
    text: str = ""
    """The answer, the client-run tool's result, or the approver's reason."""
    attached: tuple[Json, ...] = ()
    """The attachments of the message that closed the wait."""
