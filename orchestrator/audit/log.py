"""Writes the gate's decisions, approvals and usage in the commit that they describe, and prunes them."""

import re

from sqlalchemy import Connection

from engines import clock
from engines.loop.gate import (
    MCP_CALL,
    ApprovalNeeded,
    CallOrigin,
    GateDecision,
    GateRequest,
    LinksNeeded,
    Permit,
    Refusal,
)
from engines.loop.turn import Turn
from engines.loop.values import Caller, Json
from engines.loop.waits import Closing, Wait, WaitKind
from orchestrator.store import audit, people, prompts, usage
from orchestrator.store.database import Database
from orchestrator.store.journal import AnyRow, Journal, TakeoverEvent

# A model can call anything, and what is not shaped like a name may be the user's words.
_NAME = re.compile(r"[A-Za-z0-9_.-]{1,253}")
BATCH = 1000
PRUNE_SECONDS = 3600


class AuditLog(Journal):
    def turn_committed(self, connection: Connection, turn: Turn) -> None:
        usage.add(connection, turn.caller.subject, turn.writes.spent)

    def gate_decided(self, connection: Connection, gate_request: GateRequest, decision: GateDecision) -> None:
        record_decision(connection, gate_request, decision)

    def wait_closed(
        self, connection: Connection, conversation_id: str, wait: Wait, closing: Closing, by: Caller | None
    ) -> None:
        if wait.kind is WaitKind.APPROVAL:
            detail: Json = {"wait_id": wait.id, "run_id": wait.task_id, "roles": by.roles if by else ()}
            if wait.original is not None:  # Both versions are in the wait's row, which an erasure removes.
                detail["edited"] = True
            audit.record(
                connection,
                "approval",
                closing.value,
                wait.owner,
                by=by,
                name=wait.tool,
                conversation_id=conversation_id,
                detail=detail,
            )

    def takeover_changed(self, connection: Connection, conversation: AnyRow, event: TakeoverEvent) -> None:
        audit.record(
            connection,
            "takeover",
            event.outcome,
            Caller(conversation.subject),
            by=event.by,
            conversation_id=conversation.id,
            turn_id=event.turn_id,
            detail={"unanswered": event.awaited} if event.outcome in ("ended", "lapsed") else None,
        )

    def subject_erased(self, connection: Connection, subject: str) -> None:
        audit.record(connection, "erasure", "erased", Caller(subject))
        audit.pseudonymize(connection, subject)
        usage.pseudonymize(connection, subject)


def record_decision(connection: Connection, request: GateRequest, decision: GateDecision) -> None:
    detail: Json = {"origin": request.origin, "run_id": request.run_id, "roles": request.caller.roles}
    if request.origin is CallOrigin.ROUTE and request.call.id.startswith(MCP_CALL):
        detail["origin"] = "mcp"
    if request.agent:
        detail["agent"] = request.agent
    match decision:
        case Permit():
            outcome, detail["approved"] = "permitted", request.approved is not None
            detail["providers"] = [link.provider for link in decision.links]
        case Refusal():
            outcome, detail["code"] = "refused", decision.outcome.code
        case ApprovalNeeded():
            outcome, detail["approver_roles"] = "approval_needed", decision.approver_roles
        case LinksNeeded():
            outcome, detail["providers"] = "link_needed", [link.provider for link in decision.missing]
    name = request.call.name if _NAME.fullmatch(request.call.name) else None
    key, turn_id = request.conversation_id or None, request.turn_id or None
    audit.record(
        connection,
        "gate",
        outcome,
        request.caller,
        name=name,
        conversation_id=key,
        turn_id=turn_id,
        detail=detail,
    )


async def enforce_retention(database: Database, seconds: float) -> None:
    while await database.write(audit.prune, clock.now() - seconds, BATCH) == BATCH:
        pass
    await database.write(usage.prune, clock.now() - seconds)
    await database.write(people.prune, clock.now() - seconds)
    await database.write(prompts.prune)
