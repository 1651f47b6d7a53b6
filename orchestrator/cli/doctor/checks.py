"""Chooses the checks that the settings call for, and runs them. A client's library loads only if used."""

import asyncio
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import copy_context
from dataclasses import dataclass, replace
from threading import Thread

from orchestrator.cli.doctor import callers, catalog, model, settings, store
from orchestrator.cli.doctor.findings import Finding, Findings, Level, fault, note
from orchestrator.cli.doctor.masking import credentials_in
from orchestrator.cli.doctor.migration.settings import (
    check_old_settings,
    has_old_settings,
    translated,
    unresolved,
)
from orchestrator.errors import SetupError
from orchestrator.model.failures import redact
from orchestrator.settings.accounts import AccountSettings
from orchestrator.settings.base import only_variables, variables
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
        Thread(target=copy_context().run, args=[asyncio.run, _collect(check, findings)], daemon=True)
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
    return _report(
        settings.dotenv() | {name: value for name, value in os.environ.items() if value}, _checks, seconds
    )


def compare(listed: Mapping[str, str | None], seconds: float) -> list[Finding]:
    """Report on the old orchestrator's settings and catalog. The servers that they name are not asked."""
    old = {name: value for name, value in listed.items() if value}
    # Where its catalog is, and how to reach it, are this shell's to say.
    here = {name: value for name, value in variables().items() if name in ("AGENT_CATALOG", "KUBECONFIG")}
    in_a_cluster = {"AGENT_CATALOG": "kubernetes", "AGENT_LAUNCHER": "kubernetes"}

    def checks(core: CoreSettings) -> Iterator[Check]:
        yield Check("settings", settings.check_identity(core), "Raise --timeout.")
        if core.agent_catalog == "kubernetes":
            from orchestrator.cli.doctor.migration.kinds import check_unread_kinds

            yield (cluster := _cluster(core))
            yield Check("migration", check_unread_kinds(), cluster.remedy)
        else:
            yield _folder(core)

    with only_variables(translated(old) | in_a_cluster | here):
        return [*unresolved(listed), *_report(old, checks, seconds, is_old=True)]


def _report(
    given: Mapping[str, str],
    choose: Callable[[CoreSettings], Iterator[Check]],
    seconds: float,
    *,
    is_old: bool = False,
) -> Iterator[Finding]:
    credentials = [*credentials_in(given), *credentials_in(settings.dotenv())]
    checks = []
    if is_old or has_old_settings(given):
        checks.append(Check("migration", check_old_settings(given), "Raise --timeout."))
    invalid = settings.invalid_settings()
    # With an invalid setting, what else to contact is not known for sure.
    checks += [] if invalid else choose(CoreSettings.load())
    for finding in run_checks(checks, seconds):
        yield replace(finding, text=redact(finding.text, credentials))
    if invalid:
        yield from invalid
        yield note("Nothing else is checked until the settings load.", topic="settings")


def _folder(core: CoreSettings) -> Check:
    return Check("catalog", catalog.check_folder(core), "Run `orchestrator check`.")


def _cluster(core: CoreSettings) -> Check:
    from orchestrator.cli.doctor import cluster

    return Check("cluster", cluster.check_cluster(core), cluster.REMEDY)


def _checks(core: CoreSettings) -> Iterator[Check]:
    yield Check("settings", settings.check_settings(core), "Raise --timeout.")
    if core.agent_catalog != "kubernetes":
        yield _folder(core)
    if "kubernetes" in (core.agent_catalog, core.agent_launcher):
        yield _cluster(core)
    else:
        yield _unused("cluster", "neither AGENT_CATALOG nor AGENT_LAUNCHER is kubernetes")
    if (accounts := AccountSettings.load()).identity_link_gateway_url:
        yield Check("gateway", callers.check_link_gateway(accounts), callers.LINK_GATEWAY_REMEDY)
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
