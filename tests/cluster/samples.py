"""Settings and launches for the tests of the cluster adapter, and a way to wait without blocking it."""

import asyncio
import contextlib
import time
from dataclasses import replace

from e2e.harness.waiting import eventually, unique
from orchestrator.controller.service import run_controller
from orchestrator.runners.remote.backend import HttpCallback, Launch, NatsCallback
from orchestrator.runners.remote.job import JobTool
from orchestrator.runners.remote.pod_agent import PodAgent
from orchestrator.settings.cluster import ControllerSettings

TOOL = JobTool(name="lookup", description="Looks up.", image="lookup")
AGENT = PodAgent(name="fixer", description="Fixes.", image="fixer")
BY_HTTP = HttpCallback("http://127.0.0.1:1/callback/x", "key-of-this-run")
BY_NATS = NatsCallback("callbacks.x", "nats://127.0.0.1:1")


def settings_for(namespace, proxy=None, account="orchestrator", **changes) -> ControllerSettings:
    return ControllerSettings(
        kubeconfig=str(namespace.kubeconfig(account, proxy and proxy.url)),
        **{"agent_api_group": namespace.group, "agent_namespace": None, **changes},
        agent_nats_url=BY_NATS.url,
    )


def launch_of(entry=TOOL, text="order 7", **changes) -> Launch:
    return replace(Launch(unique("run"), entry, text, BY_HTTP, 60, time.time()), **changes)


async def until(check, what="the condition"):
    return await asyncio.to_thread(eventually, check, what, 30)


@contextlib.asynccontextmanager
async def controlling(namespace, proxy=None, account="controller", **changes):
    stop = asyncio.Event()
    task = asyncio.create_task(run_controller(settings_for(namespace, proxy, account, **changes), stop))
    try:
        yield
    finally:
        stop.set()
        await task


async def reaches(namespace, phase, plural="toolruns", name="r1"):
    def status():
        status = namespace.get(plural, name).get("status", {})
        return status.get("phase") == phase and status

    return await until(status, f"{name} to be {phase}")
