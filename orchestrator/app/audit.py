"""The audit log and budgets. A limit that is not set is not wired in, and costs nothing."""

from functools import partial

from orchestrator.app.services import Services
from orchestrator.audit.budget import Budget, CappedSelector
from orchestrator.audit.log import AuditLog, enforce_retention
from orchestrator.settings.oversight import OversightSettings
from orchestrator.web.api import audit


async def wire(services: Services) -> None:
    settings = OversightSettings.load()
    services.journals.members.append(AuditLog())
    services.budget = budget = Budget(services.database, settings)
    if settings.has_caps:
        services.selector = CappedSelector(services.selector, budget)
    if settings.has_caps or settings.agent_requests_per_minute:
        services.conversations.admit = budget.admit_turn
    if services.role == "serve":
        services.routes.append(lambda app, context: app.include_router(audit.router(context)))
        services.jobs.append(
            partial(enforce_retention, services.database, settings.agent_audit_retention_seconds)
        )
