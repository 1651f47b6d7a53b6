"""Keeps the store's schedules in step with the catalog's `Schedule` manifests."""

from dataclasses import replace
from functools import partial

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
"""How soon a process puts right what an erasure, or a replica with an older catalog, has changed."""


def follow(process: Process, services: Services) -> None:
    work = partial(_declare, services, process.settings.agent_time_zone.key)
    process.repeat("schedule_manifests", work, wake=services.catalog.reloaded)


async def _declare(services: Services, zone: str) -> float:
    catalog = services.catalog.written
    await services.schedules.declare([_declared(catalog, each, zone) for each in catalog.schedules])
    return RECHECK_SECONDS


def _declared(catalog: Catalog, manifest: Schedule, zone: str) -> Declared:
    schedule, agent = manifest.in_zone(zone), catalog.entries.get(manifest.agent_ref or "")
    assert agent is None or isinstance(agent, Agent), "the catalog has checked"
    message = addressed(Submission(schedule.caller, None, UserMessage(schedule.request)), agent).message
    session_id = manifest.session_id or f"schedule-{manifest.name}"
    return Declared(replace(schedule, agent=message.agent, route=message.route), session_id)
