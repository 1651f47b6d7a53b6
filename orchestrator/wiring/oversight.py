"""The audit log and budgets. A limit that is not set is not wired in, and costs nothing."""

from functools import partial

from orchestrator.api import oversight
from orchestrator.oversight.budget import Budget, CappedOffers
from orchestrator.oversight.trail import Trail, enforce_retention
from orchestrator.settings.oversight import OversightSettings
from orchestrator.wiring.parts import Parts


async def wire(parts: Parts) -> None:
    settings = OversightSettings.load()
    parts.journals.members.append(Trail())
    parts.budget = budget = Budget(parts.database, settings)
    if settings.has_caps:
        parts.offers = CappedOffers(parts.offers, budget)
    if settings.has_caps or settings.agent_requests_per_minute:
        parts.conversations.admit = budget.admit_turn
    if parts.role == "serve":
        parts.routes.append(lambda app, door: app.include_router(oversight.router(door)))
        parts.jobs.append(partial(enforce_retention, parts.database, settings.agent_audit_retention_seconds))
