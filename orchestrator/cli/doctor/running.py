"""Runs checks side by side under one deadline, which holds even if a check blocks."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from threading import Thread

from orchestrator.cli.doctor.findings import Finding, Findings, Level, fault
from orchestrator.errors import SetupError


@dataclass(frozen=True, slots=True)
class Check:
    topic: str
    findings: Findings
    remedy: str
    """The advice for when the check gets no answer, or fails in a way that it did not foresee."""
    failure: Level = Level.FAULT


def run_checks(checks: Sequence[Check], seconds: float) -> Iterator[Finding]:
    """The findings, in the checks' order. A late check is left running, so do not wait for threads."""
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
