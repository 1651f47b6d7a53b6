"""Builds what runs pod agents and tool Jobs. NATS's and Kubernetes's libraries load only if they are used."""

import asyncio
import logging
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from engines.ports import Launcher
from orchestrator.app.process import Process
from orchestrator.catalog.snapshot import CatalogSource
from orchestrator.conversations.bus import TurnBus
from orchestrator.conversations.run_reports import RunReports
from orchestrator.runners.contract import Secrets, place_of
from orchestrator.runners.narration import Narrator
from orchestrator.runners.remote.backend import Backends
from orchestrator.runners.remote.downlink import Downlink
from orchestrator.runners.remote.launcher import RemoteLauncher
from orchestrator.runners.remote.local_backend import AgentProcesses
from orchestrator.runners.remote.messages import DroppedMessages, RunMessageHandler
from orchestrator.runners.remote.tracker import Tracker
from orchestrator.runners.remote.tunnel import Tunnel
from orchestrator.runners.remote.watcher import Watcher
from orchestrator.runners.results import Results
from orchestrator.settings.bridge import BridgeSettings
from orchestrator.settings.tools import ToolSettings
from orchestrator.store.database import Database

if TYPE_CHECKING:
    from bridge.broker import Broker
    from bridge.channel import Channel

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Remote:
    launcher: Launcher
    reports: RunReports
    tracker: Tracker
    messages: RunMessageHandler
    dropped: DroppedMessages
    tunnel: Tunnel | None


async def open_remote(
    process: Process,
    database: Database,
    broker: "Broker | None",
    bus: TurnBus,
    catalog: CatalogSource,
    secrets: Secrets,
    reports: RunReports,
) -> Remote:
    core, settings, tools = process.settings, BridgeSettings.load(), ToolSettings.load()
    tracker, dropped = Tracker(database), DroppedMessages(process.registry)
    results = Results(secrets, tools.agent_tool_max_result_chars)

    channel = await _channel(process, broker, settings, tracker)
    downlink = Downlink(channel, tracker) if channel else None
    messages = RunMessageHandler(
        reports, tracker, downlink, results, partial(Narrator, bus, secrets), dropped
    )
    tunnel = None
    if channel and downlink:
        tunnel = Tunnel(channel, downlink, reports, secrets, settings.agent_tunnel_timeout_seconds)
        process.repeat("run_messages", partial(_listen, channel, messages))
    backends = await _backends(process, settings, tools)
    watcher = Watcher(settings, reports, tracker, backends, channel, downlink, results)
    for name, backend in (("local_runs", backends.local), ("cluster_runs", backends.cluster)):
        if backend:
            process.repeat(name, partial(backends.follow, backend))
            process.repeat("remote_runs", watcher.check_runs, wake=backends.changed)
            process.repeat("remote_purge", tracker.purge, 600)
    process.resources.push_async_callback(watcher.tasks.cancel)
    if backends.cluster and not (
        (channel and settings.jobs_use_nats) or settings.agent_callback_url or core.agent_public_url
    ):
        log.warning(
            "Tool Jobs will report to %s, which a pod is unlikely to reach. Set %s or AGENT_CALLBACK_URL.",
            core.public_url,
            "AGENT_CALLBACK_NATS_URL" if channel else "AGENT_NATS_URL",
        )
    launcher = RemoteLauncher(
        core, settings, tools, catalog, secrets, reports, tracker, backends, downlink, watcher
    )
    return Remote(launcher, reports, tracker, messages, dropped, tunnel)


async def _channel(
    process: Process, broker: "Broker | None", settings: BridgeSettings, tracker: Tracker
) -> "Channel | None":
    if broker is None:
        return None
    from bridge.channel import Channel
    from bridge.stream import Stream

    stream = Stream(
        settings.agent_nats_stream, await tracker.installation(), settings.agent_nats_max_age_seconds
    )
    channel = Channel(broker, settings.agent_nats_subject_prefix, stream)
    process.checks["nats"] = channel.ready
    return channel


async def _listen(channel: "Channel", messages: RunMessageHandler) -> None:
    async with channel.receive(messages.from_agent, messages.from_tool):
        await asyncio.Future()


async def _backends(process: Process, settings: BridgeSettings, tools: ToolSettings) -> Backends:
    data_dir, local, cluster = process.settings.agent_data_dir, None, None
    if url := process.settings.agent_nats_url:
        local = AgentProcesses(tools, data_dir, url.get_secret_value(), settings)
    if process.settings.agent_launcher == "kubernetes":
        from orchestrator.runners.remote.cluster.backend import open_cluster_backend
        from orchestrator.settings.cluster import ClusterSettings

        cluster = await process.resources.enter_async_context(open_cluster_backend(ClusterSettings.load()))
    return Backends(place_of(data_dir), local, cluster)
