"""Chooses the checks that the settings call for. A client's library loads only if it is used."""

import os
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.cli.doctor import catalog, model, settings, store
from orchestrator.cli.doctor.engines import uses_temporal
from orchestrator.cli.doctor.findings import Finding, Findings, note
from orchestrator.cli.doctor.masking import credentials_in
from orchestrator.cli.doctor.running import Check, run_checks
from orchestrator.model.failures import redact
from orchestrator.settings.core import CoreSettings


def run_doctor(seconds: float) -> Iterator[Finding]:
    credentials = [*credentials_in(os.environ), *credentials_in(settings.dotenv())]
    if invalid := settings.invalid_settings():
        # What else to contact is not known for sure.
        yield from invalid
        yield note("Nothing else is checked until the settings load.", topic="settings")
        return
    for finding in run_checks(list(_checks(CoreSettings.load())), seconds):
        yield replace(finding, text=redact(finding.text, credentials))


def _checks(core: CoreSettings) -> Iterator[Check]:
    yield Check("settings", settings.check_settings(core), "Raise --timeout.")
    if core.agent_catalog != "kubernetes":
        yield Check("catalog", catalog.check_folder(core), "Run `orchestrator check`.")
    if "kubernetes" in (core.agent_catalog, core.agent_launcher):
        from orchestrator.cli.doctor import cluster

        yield Check("cluster", cluster.check_cluster(core), cluster.REMEDY)
    else:
        yield _unused("cluster", "neither AGENT_CATALOG nor AGENT_LAUNCHER is kubernetes")
    yield Check("model", model.check_models(core), model.REMEDY)
    if core.agent_nats_url:
        from orchestrator.cli.doctor import nats

        yield Check("nats", nats.check_nats(core.agent_nats_url.get_secret_value()), nats.REMEDY)
    else:
        yield _unused("nats", "AGENT_NATS_URL is not set")
    if uses_temporal(core):
        from orchestrator.cli.doctor import temporal

        yield Check("temporal", temporal.check_temporal(core), temporal.REMEDY, temporal.failure_level(core))
    else:
        yield _unused("temporal", "AGENT_ENGINE is langgraph, and TEMPORAL_ADDRESS is not set")
    yield Check("store", store.check_store(core), store.REMEDY)


def _unused(topic: str, reason: str) -> Check:
    async def say_so() -> Findings:
        yield note(f"Not in use: {reason}.")

    return Check(topic, say_so(), "")
