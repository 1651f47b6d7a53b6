"""One call through the gate to its launcher, with no server, model or conversation."""

import secrets
import time
from dataclasses import replace

from engines.loop.gate import ApprovalNeeded, Effect, LinksNeeded, Origin, Petition, Refusal
from engines.loop.runs import Run
from engines.loop.values import Call, Caller, Outcome
from orchestrator.app.process import open_parts
from orchestrator.audit.log import record_verdict
from orchestrator.runners.place import place_of
from orchestrator.settings.core import CoreSettings

NEEDS_A_CONVERSATION = ("", "agent", "job")


async def run_tool(name: str, arguments: str, caller: Caller, *, approve: bool) -> Outcome:
    settings, run_id = CoreSettings.load(), f"run-{secrets.token_hex(16)}"
    async with open_parts(settings, "trial") as parts:
        gate = parts.gate
        petition = Petition(caller, Call(run_id, name, arguments), Origin.MODEL, "", "", run_id)
        verdict = await gate.check(petition)
        if isinstance(verdict, ApprovalNeeded) and approve:
            petition = replace(petition, approved=verdict.digest)
            verdict = await gate.check(petition)
        await parts.database.write(record_verdict, petition, verdict)
        match verdict:
            case Refusal(outcome):
                return outcome
            case ApprovalNeeded():
                return Outcome("The call needs an approval.", "approval_needed")
            case LinksNeeded(_, instructions):
                return Outcome(instructions, "link_required")
        if verdict.effect is not Effect.RUN or verdict.launcher in NEEDS_A_CONVERSATION:
            return Outcome(
                "It runs only in a conversation. Try it with `orchestrator chat`.", "not_a_local_tool"
            )
        place = place_of(settings.agent_data_dir)
        run = Run(run_id, "", "", "", caller, name, verdict.arguments, verdict.launcher, place, time.time())
        run = replace(run, plain=verdict.plain, links=verdict.links)
        found = None
        try:
            found = await parts.launcher.launch(verdict, run)
        finally:
            if found is None:
                await parts.launcher.stop(run)
            await parts.launcher.release(run)
        return found if isinstance(found, Outcome) else Outcome("No outcome came.", "outcome_unknown")
