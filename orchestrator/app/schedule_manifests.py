"""Keeps the store's schedules in step with the catalog's `Schedule` manifests."""

from dataclasses import replace

from engines.loop.inputs import UserMessage
from engines.loop.submissions import Submission
from orchestrator.app.process import Process
from orchestrator.app.services import Services
from orchestrator.catalog.entries import Agent
from orchestrator.catalog.schedules import Schedule
from orchestrator.catalog.snapshot import Catalog
from orchestrator.conversations.schedules import Declared
from orchestrator.web.agents import addressed

RECHECK_SECONDS = 60
"""How often a process renews its catalog's lease, and puts back a schedule that an erasure has removed."""


def follow(process: Process, services: Services) -> None:
    zone = process.settings.agent_time_zone.key
    last: list[Declared] | None = None

    async def declare() -> float:
        nonlocal last
        catalog = services.catalog.written
        wanted = [_declared(catalog, each, zone) for each in catalog.schedules]
        await services.schedules.declare(wanted, is_new=wanted != last)
        last = wanted
        return RECHECK_SECONDS

    process.repeat("schedule_manifests", declare, wake=services.catalog.reloaded)


def _declared(catalog: Catalog, manifest: Schedule, zone: str) -> Declared:
    schedule, agent = manifest.in_zone(zone), catalog.entries.get(manifest.agent_ref or "")
    assert agent is None or isinstance(agent, Agent), "the catalog has checked"
    message = addressed(Submission(schedule.caller, None, UserMessage(schedule.request)), agent).message
    session_id = manifest.session_id or f"schedule-{manifest.name}"
    return Declared(replace(schedule, agent=message.agent, route=message.route), session_id)
