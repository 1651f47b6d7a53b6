"""The audit log and budgets. A limit that is not set is not wired in, and costs nothing."""

from functools import partial

from orchestrator.app.services import Parts
from orchestrator.audit.budget import Budget, CappedOffers
from orchestrator.audit.log import Trail, enforce_retention
from orchestrator.settings.oversight import OversightSettings
from orchestrator.web.api import audit


async def wire(parts: Parts) -> None:
    settings = OversightSettings.load()
    parts.journals.members.append(Trail())
    parts.budget = budget = Budget(parts.database, settings)
    if settings.has_caps:
        parts.offers = CappedOffers(parts.offers, budget)
    if settings.has_caps or settings.agent_requests_per_minute:
        parts.conversations.admit = budget.admit_turn
    if parts.role == "serve":
        parts.routes.append(lambda app, door: app.include_router(audit.router(door)))
        parts.jobs.append(partial(enforce_retention, parts.database, settings.agent_audit_retention_seconds))
