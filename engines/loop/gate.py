"""What the loop asks of the gate, and what the gate can answer."""

import json
from dataclasses import dataclass
from enum import StrEnum

from engines.loop.values import Call, Caller, Json, Outcome

ADDRESSED = "call-model"
"""The id of the call that a request makes by naming a launched agent as its `model`."""
MCP_CALL = "mcp-"
"""The start of the id of a call that an MCP host makes. Its origin is `ROUTE`, which any release can read."""
NOT_EDITABLE = "edit_not_supported"


class CallOrigin(StrEnum):
    """Who asked for a launch."""

    MODEL = "model"
    ROUTE = "route"
    POD_AGENT = "pod_agent"
    COMPENSATION = "compensation"


@dataclass(frozen=True, slots=True)
class GateRequest:
    """One call, brought to the gate."""

    caller: Caller
    call: Call
    origin: CallOrigin
    conversation_id: str
    turn_id: str
    run_id: str
    agent: str | None = None
    """The sub-agent or pod agent that asks; None for the top of the conversation."""
    approved: str | None = None
    """The digest that an approver agreed to."""
    link_flow: str | None = None
    expired: str | None = None
    """The failure code with which this call's last run reported that its credential had expired."""
    link_code: str | None = None
    """The code with which the caller has just confirmed an account link."""
    is_edited: bool = False
    """Whether an approver wrote the arguments. They are then the tool's own, whoever asked."""
    replaces: Json | None = None
    """The arguments that `approved` is for, if this only tries out an edit. Nothing is then launched."""


@dataclass(frozen=True, slots=True)
class Link:
    """A link names a stored credential without holding it."""

    provider: str
    owner: str


def expiry_code(provider: str) -> str:
    """The failure by which a run says that its account at this provider no longer works."""
    return f"{provider.replace('-', '_')}_auth_expired"


class Effect(StrEnum):
    RUN = "run"
    LOAD_SKILL = "load_skill"
    ENTER_AGENT = "enter_agent"


@dataclass(frozen=True, slots=True)
class Permit:
    """Permission to launch. Only the gate makes one, and a launcher takes nothing else."""

    effect: Effect
    name: str
    arguments: Json
    """The arguments, checked against the entry's parameters. An entry without any has `{"input": text}`,
    and may have an instance key."""
    entry: object
    """The catalog entry as the gate saw it. The loop does not look inside."""
    launcher: str = ""
    plain: bool = False
    links: tuple[Link, ...] = ()
    idempotent: bool = False
    compensated_by: str | None = None
    compensate_on_failure: bool = False
    agent: str | None = None
    """The agent to enter or launch, if `name` is a tool that wraps it."""
    max_steps: int | None = None
    keeps_thread: bool = False
    """Whether `agent` is launched, and keeps a thread of its own."""
    return_direct: bool = False
    """Whether a successful result is the answer, so that the model is not asked again."""

    @property
    def goal(self) -> str:
        """The arguments as the one message that `agent` is given."""
        return str(self.arguments["input"]) if self.plain else json.dumps(self.arguments, ensure_ascii=False)


@dataclass(frozen=True, slots=True)
class Refusal:
    outcome: Outcome


@dataclass(frozen=True, slots=True)
class ApprovalNeeded:
    digest: str
    """The digest covers the arguments and what the tool runs, so a change to either voids the approval."""
    approver_roles: tuple[str, ...] = ()
    timeout: float | None = None
    compensate_on_failure: bool = False
    arguments: Json | None = None
    """What would run, if the gate read the call's arguments differently."""


@dataclass(frozen=True, slots=True)
class LinksNeeded:
    missing: tuple[Link, ...]
    instructions: str
    """How to link them all, for the user. The model never sees it."""


GateDecision = Permit | Refusal | ApprovalNeeded | LinksNeeded
