"""Writes verdicts, decisions and usage in the commit that they describe, and prunes them."""

import asyncio
import re
import time
from contextlib import suppress

from sqlalchemy import Connection

from engines.loop.gate import ApprovalNeeded, LinksNeeded, Permit, Petition, Refusal, Verdict
from engines.loop.turn import Turn
from engines.loop.values import Caller, Json
from engines.loop.waits import Closing, Wait, WaitKind
from engines.ports import StoreUnavailable
from orchestrator.store import audit, usage
from orchestrator.store.database import Database
from orchestrator.store.journal import Journal

# A model can call anything, and what is not shaped like a name may be the user's words.
_NAME = re.compile(r"[A-Za-z0-9_.-]{1,253}")
BATCH = 1000
PRUNE_SECONDS = 3600


class Trail(Journal):
    def turn_committed(self, connection: Connection, turn: Turn) -> None:
        usage.add(connection, turn.caller.subject, turn.writes.spent)

    def verdict_given(self, connection: Connection, petition: Petition, verdict: Verdict) -> None:
        record_verdict(connection, petition, verdict)

    def wait_closed(
        self, connection: Connection, conversation_id: str, wait: Wait, closing: Closing, by: Caller | None
    ) -> None:
        if wait.kind is WaitKind.APPROVAL:
            audit.record(
                connection,
                "approval",
                closing.value,
                wait.owner,
                by=by,
                name=wait.tool,
                conversation_id=conversation_id,
                detail={"wait_id": wait.id, "run_id": wait.task_id, "roles": by.roles if by else ()},
            )

    def subject_erased(self, connection: Connection, subject: str) -> None:
        audit.record(connection, "erasure", "erased", Caller(subject))
        audit.unname(connection, subject)
        usage.unname(connection, subject)


def record_verdict(connection: Connection, petition: Petition, verdict: Verdict) -> None:
    detail: Json = {"origin": petition.origin, "run_id": petition.run_id, "roles": petition.caller.roles}
    if petition.agent:
        detail["agent"] = petition.agent
    match verdict:
        case Permit():
            outcome = "permitted"
            detail["approved"] = petition.approved is not None
            detail["providers"] = [link.provider for link in verdict.links]
        case Refusal():
            outcome, detail["code"] = "refused", verdict.outcome.code
        case ApprovalNeeded():
            outcome, detail["approver_roles"] = "approval_needed", verdict.approver_roles
        case LinksNeeded():
            outcome, detail["providers"] = "link_needed", [link.provider for link in verdict.missing]
    audit.record(
        connection,
        "gate",
        outcome,
        petition.caller,
        name=petition.call.name if _NAME.fullmatch(petition.call.name) else None,
        conversation_id=petition.conversation_id or None,
        turn_id=petition.turn_id or None,
        detail=detail,
    )


async def enforce_retention(database: Database, seconds: float) -> None:
    while True:
        with suppress(StoreUnavailable):
            while await database.write(audit.prune, time.time() - seconds, BATCH) == BATCH:
                pass
            await database.write(usage.prune, time.time() - seconds)
        await asyncio.sleep(min(seconds, PRUNE_SECONDS))
