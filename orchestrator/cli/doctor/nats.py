"""Checks each NATS server that the URL lists, and JetStream."""

import asyncio

from bridge.permissions import NOBODY
from bridge.probe import ProbeResult, Unreachable, probe
from orchestrator.cli.doctor.findings import Finding, Findings, fault, ok, warning
from orchestrator.settings.bridge import BridgeSettings

REMEDY = (
    "Check that NATS is up, and the address and credentials in AGENT_NATS_URL and AGENT_NATS_CREDENTIALS_DIR."
)


async def check_nats(urls: str) -> Findings:
    settings = BridgeSettings.load()

    async def look(url: str) -> ProbeResult | Unreachable:
        try:
            return await probe(url, settings.agent_nats_subject_prefix, settings.agent_nats_credentials_dir)
        except Unreachable as error:
            return error

    servers = [url.strip() for url in urls.split(",")]
    answers = await asyncio.gather(*map(look, servers))
    any_up = any(isinstance(answer, ProbeResult) for answer in answers)
    for url, answer in zip(servers, answers, strict=True):
        name = f"NATS at {url.split('://')[-1].rpartition('@')[2]}"
        if isinstance(answer, ProbeResult) and answer.denied:
            refused = ", ".join(answer.denied).replace(NOBODY, "*")
            yield fault(f"{name} denies this user: {refused}.", "Grant the subjects in docs/pod-agents.md.")
        elif isinstance(answer, ProbeResult):
            yield _check_stream(name, answer, settings.agent_nats_stream)
        else:
            yield (warning if any_up else fault)(f"Cannot use {name}: {answer}", REMEDY)


def _check_stream(name: str, seen: ProbeResult, stream: str) -> Finding:
    loss = "What a run says while the service is down can be lost."
    if not seen.jetstream:
        remedy = "Start nats-server with -js, and let this account use it."
        return warning(f"{name} answers, but JetStream does not. {loss}", remedy)
    if others := sorted(seen.streams - {stream}):
        taken = f'On {name}, the stream "{others[0]}" has our subjects, so "{stream}" cannot. {loss}'
        return warning(taken, "Set AGENT_NATS_STREAM to that stream, or delete it.")
    if not seen.streams:
        return ok(f'{name} has JetStream. `serve` creates the stream "{stream}".')
    return ok(f'{name} has JetStream, and the stream "{stream}".')
