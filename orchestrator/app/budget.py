"""Builds the budgets, and prunes what they and the audit log have stored."""

from functools import partial

from engines.ports import ToolSelector
from orchestrator.app.process import Process
from orchestrator.audit.budget import Budget, CappedSelector
from orchestrator.audit.log import PRUNE_SECONDS, enforce_retention
from orchestrator.settings.oversight import OversightSettings
from orchestrator.store.database import Database


def build_budget(process: Process, database: Database, settings: OversightSettings) -> Budget:
    if process.role == "serve":
        kept = settings.agent_audit_retention_seconds
        process.repeat(
            "audit_retention", partial(enforce_retention, database, kept), min(kept, PRUNE_SECONDS)
        )
    return Budget(database, settings)


def capped(selector: ToolSelector, budget: Budget) -> ToolSelector:
    """Wrap the selector in a check of the daily caps, if any is set."""
    return CappedSelector(selector, budget) if budget.settings.has_caps else selector
