"""Checks each NATS server that the URL lists, JetStream, and what a pod with no login gets."""

import asyncio
from importlib.metadata import distributions

from bridge.permissions import NOBODY
from bridge.probe import ProbeResult, Unreachable, probe, probe_without_login
from orchestrator.cli.doctor.findings import Finding, Findings, fault, note, ok, warning
from orchestrator.settings.bridge import BridgeSettings
from orchestrator.settings.core import CoreSettings

REMEDY = (
    "Check that NATS is up, and the address and credentials in AGENT_NATS_URL and AGENT_NATS_CREDENTIALS_DIR."
)
SDK = "agent-orchestrator-bridge"
NO_LOGIN = 'See "Agents and tools that cannot log in" in docs/pod-agents.md.'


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
        logs_in = "@" in url or settings.agent_nats_credentials_dir
        if isinstance(answer, ProbeResult) and logs_in and CoreSettings.load().agent_launcher == "kubernetes":
            yield await _check_without_login(name, url, settings.agent_nats_subject_prefix)
    if any(distributions(name=SDK)):
        yield warning(
            f"{SDK} is installed beside the service, and each overwrites the other's bridge/.",
            f"Uninstall {SDK}, and then reinstall the service.",
        )


async def _check_without_login(name: str, url: str, prefix: str) -> Finding:
    who = "a client with no login, as agent-controller's agents and tools are"
    try:
        access = await probe_without_login(url, prefix)
    except Unreachable as error:
        # No warning: the pods may all use bridge.sdk, or another server.
        return note(f"{name} refuses {who} ({error}). {NO_LOGIN}")
    if access.excess:
        excess = ", ".join(access.excess).replace(NOBODY, "*")
        return warning(f"{name} lets a client with no login {excess}.", NO_LOGIN)
    if not access.hears_answers:
        return warning(f"{name} denies {prefix}.*.down to {who}.", NO_LOGIN)
    return ok(f"{name} admits a client with no login, and keeps it from the service's subjects.")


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
