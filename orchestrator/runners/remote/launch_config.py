"""How a remote run is launched: how it reaches us, and how long it may take."""

import asyncio
import math
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from bridge.protocol import callback_subject
from orchestrator.runners.contract import LaunchRefused
from orchestrator.runners.remote.backend import HttpCallback, NatsCallback
from orchestrator.runners.remote.tracked import RunKind, TrackedRun
from orchestrator.settings.bridge import BridgeSettings

if TYPE_CHECKING:
    from bridge.channel import Channel

_BROKER_SECONDS = 5


@dataclass(frozen=True, slots=True)
class LaunchConfig:
    settings: BridgeSettings
    channel: "Channel | None"
    nats_url: str = field(repr=False)
    public_url: str
    tool_timeout_seconds: float

    @property
    def jobs_use_http(self) -> bool:
        """Whether Jobs report by HTTP. NATS is preferred, since any restart outlasts a callback's retries."""
        return self.channel is None or self.settings.agent_callback_url is not None

    @property
    def start_seconds(self) -> float:
        return self.settings.agent_start_timeout_seconds

    def timeout(self, kind: RunKind) -> int:
        if kind is RunKind.JOB:
            return math.ceil(self.tool_timeout_seconds)
        return self.settings.agent_run_timeout_seconds

    def callback(self, tracked: TrackedRun) -> HttpCallback | NatsCallback:
        if tracked.callback_key:
            base = (self.settings.agent_callback_url or self.public_url).rstrip("/")
            return HttpCallback(f"{base}/callback/{tracked.run_id}", tracked.callback_key)
        # It is written into a resource that many can read, so our password is left out.
        ours = urlsplit(self.nats_url.split(",")[0])
        url = self.settings.agent_callback_nats_url or f"{ours.scheme}://{ours.netloc.rpartition('@')[2]}"
        return NatsCallback(callback_subject(tracked.run_id), url)

    async def await_broker(self, name: str) -> None:
        """Wait until we listen on NATS, since what a run says before then is lost."""
        if self.channel is None:
            raise LaunchRefused(f'"{name}" is a pod agent, so it needs AGENT_NATS_URL.')
        give_up = time.monotonic() + _BROKER_SECONDS
        while self.channel.listening_since is None:
            if time.monotonic() > give_up:
                raise LaunchRefused(f'NATS cannot be reached, so "{name}" was not started. Try again later.')
            await asyncio.sleep(0.05)
