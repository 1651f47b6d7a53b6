"""Pod agents and tool Jobs. NATS's and Kubernetes's libraries load only if they are used."""

import asyncio
import logging
from functools import partial
from typing import TYPE_CHECKING

from orchestrator.app.services import Services
from orchestrator.runners.place import place_of
from orchestrator.runners.remote.backends import Backends
from orchestrator.runners.remote.downlink import Downlink
from orchestrator.runners.remote.faults import Faults
from orchestrator.runners.remote.launch_config import LaunchConfig
from orchestrator.runners.remote.launcher import RemoteLauncher
from orchestrator.runners.remote.local_backend import AgentProcesses
from orchestrator.runners.remote.messages import RunMessageHandler
from orchestrator.runners.remote.narration import Narrator
from orchestrator.runners.remote.tracker import Tracker
from orchestrator.runners.remote.tunnel import Tunnel
from orchestrator.runners.remote.watcher import LAUNCHERS, Watcher
from orchestrator.runners.results import Results
from orchestrator.settings.bridge import BridgeSettings
from orchestrator.settings.tools import ToolSettings
from orchestrator.web.api import callbacks, live

if TYPE_CHECKING:
    from bridge.channel import Channel

log = logging.getLogger(__name__)


async def wire(services: Services) -> None:
    if services.role == "trial":
        return
    core, settings, tools = services.settings, BridgeSettings.load(), ToolSettings.load()
    nats_url = core.agent_nats_url.get_secret_value() if core.agent_nats_url else ""
    tracker, faults = Tracker(services.database), Faults(services.registry)
    results = Results(services.secrets, tools.agent_tool_max_result_chars)

    channel = await _channel(services, settings, tracker)
    downlink = Downlink(channel, tracker) if channel else None
    narrator = partial(Narrator, services.bus, services.secrets)
    hearing = RunMessageHandler(services.reports, tracker, downlink, results, narrator, faults)
    tunnel = None
    if channel and downlink:
        tunnel = Tunnel(
            channel, downlink, services.reports, services.secrets, settings.agent_tunnel_timeout_seconds
        )
        services.jobs.append(partial(_listen, channel, hearing))
    services.routes += [
        lambda app, context: app.include_router(callbacks.router(context, tracker, hearing, faults)),
        lambda app, context: app.include_router(live.router(context, services.reports, tunnel)),
    ]

    backends = await _backends(services, settings, tools, nats_url)
    watcher = Watcher(settings, services.reports, tracker, backends, channel, downlink, results)
    if present := [backend for backend in (backends.local, backends.cluster) if backend]:
        services.jobs += [watcher.run, *(partial(backends.follow, backend) for backend in present)]
    terms = LaunchConfig(settings, channel, nats_url, core.public_url, tools.agent_tool_timeout_seconds)
    if backends.cluster and not (channel or settings.agent_callback_url or core.agent_public_url):
        log.warning(
            "Tool Jobs will report to %s, which a pod is unlikely to reach. "
            "Set AGENT_NATS_URL or AGENT_CALLBACK_URL.",
            core.public_url,
        )
    launcher = RemoteLauncher(
        terms, services.catalog, services.secrets, services.reports, tracker, backends, downlink, watcher
    )
    for name in LAUNCHERS:
        services.launchers.add(name, launcher)


async def _channel(services: Services, settings: BridgeSettings, tracker: Tracker) -> "Channel | None":
    if services.broker is None:
        return None
    from bridge.channel import Channel, Stream

    stream = Stream(
        settings.agent_nats_stream, await tracker.installation(), settings.agent_nats_max_age_seconds
    )
    channel = Channel(services.broker, settings.agent_nats_subject_prefix, stream)

    async def listening() -> bool:
        return channel.listening_since is not None

    services.checks["nats"] = listening
    return channel


async def _listen(channel: "Channel", hearing: RunMessageHandler) -> None:
    async with channel.receive(hearing.from_agent, hearing.from_tool):
        await asyncio.Future()


async def _backends(
    services: Services, settings: BridgeSettings, tools: ToolSettings, nats_url: str
) -> Backends:
    data_dir, local, cluster = services.settings.agent_data_dir, None, None
    if nats_url:
        local = AgentProcesses(tools, data_dir, nats_url, settings.agent_nats_subject_prefix)
    if services.settings.agent_launcher == "kubernetes":
        from orchestrator.runners.remote.cluster.backend import open_cluster_backend
        from orchestrator.settings.cluster import ClusterSettings

        cluster = await services.resources.enter_async_context(open_cluster_backend(ClusterSettings.load()))
    return Backends(place_of(data_dir), local, cluster)
