"""Chooses the checks that the settings call for, and runs them. A client's library loads only if used."""

import asyncio
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from threading import Thread

from orchestrator.cli.doctor import catalog, model, settings, store
from orchestrator.cli.doctor.findings import Finding, Findings, Level, fault, note
from orchestrator.cli.doctor.masking import credentials_in
from orchestrator.errors import SetupError
from orchestrator.model.failures import redact
from orchestrator.settings.core import CoreSettings


@dataclass(frozen=True, slots=True)
class Check:
    topic: str
    findings: Findings
    remedy: str
    """The advice for when the check gets no answer, or fails in a way that it did not foresee."""
    failure: Level = Level.FAULT


def run_checks(checks: Sequence[Check], seconds: float) -> Iterator[Finding]:
    """Run checks side by side under one deadline. A late one is left running, so do not wait for threads."""
    found: list[list[Finding]] = [[] for _ in checks]
    threads = [
        Thread(target=asyncio.run, args=[_collect(check, findings)], daemon=True)
        for check, findings in zip(checks, found, strict=True)
    ]
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.start()
    for check, thread, findings in zip(checks, threads, found, strict=True):
        thread.join(max(deadline - time.monotonic(), 0))
        silence = Finding(check.failure, f"No answer within {seconds:g} s.", check.remedy)
        for finding in [*findings, silence] if thread.is_alive() else findings:
            yield replace(finding, topic=finding.topic or check.topic)


async def _collect(check: Check, found: list[Finding]) -> None:
    try:
        async for finding in check.findings:
            found.append(finding)
    except SetupError as error:
        found.append(fault(str(error)))
    except Exception as error:
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        found.append(Finding(check.failure, f"The check failed with {cause}", check.remedy))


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
    if core.uses_temporal:
        from orchestrator.cli.doctor import temporal

        yield Check("temporal", temporal.check_temporal(core), temporal.REMEDY, temporal.failure_level(core))
    else:
        yield _unused("temporal", "AGENT_ENGINE is langgraph, and TEMPORAL_ADDRESS is not set")
    yield Check("store", store.check_store(core), store.REMEDY)


def _unused(topic: str, reason: str) -> Check:
    async def say_so() -> Findings:
        yield note(f"Not in use: {reason}.")

    return Check(topic, say_so(), "")
