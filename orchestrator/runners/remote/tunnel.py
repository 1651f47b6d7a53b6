"""The live tunnel: requests to a resident agent's own server, and that server's events."""

import asyncio
import json
import secrets
from collections.abc import AsyncGenerator, Callable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from bridge import protocol
from bridge.protocol import SendResult
from bridge.wire import BadMessage
from engines import clock
from engines.loop.runs import Run
from orchestrator.conversations.run_reports import RunReports
from orchestrator.errors import RequestError, TooLarge
from orchestrator.runners.contract import Secrets
from orchestrator.runners.remote.downlink import Downlink

if TYPE_CHECKING:
    from bridge.channel import Channel

T = TypeVar("T")

_PROBE_SECONDS = 2
_CHECK_SECONDS = 5
_MAX_WAITING_EVENTS = 10_000


class AgentUnreachable(RequestError):
    status = 502
    code = "agent_unreachable"


@dataclass
class Tunnel:
    channel: "Channel"
    downlink: Downlink
    reports: RunReports
    secrets: Secrets
    timeout: float

    async def is_live(self, run: Run) -> bool:
        with suppress(AgentUnreachable):
            await self._forward(run, "GET", "/global/health", None, _PROBE_SECONDS)
            return True
        return False

    async def request(self, run: Run, method: str, path: str, body: Any) -> tuple[int, Any]:
        try:
            json.dumps(body, allow_nan=False)
        except ValueError:
            raise RequestError("body holds a number that is not finite.", param="body") from None
        response = await self._forward(run, method, path, body, self.timeout)
        return response.status, await self._masked(run, response.body)

    async def events(self, run: Run) -> AsyncGenerator[tuple[str, Any]]:
        """Yield `("event", value)` or `("quiet", None)`, and at last `("session_ended", reason)`."""
        heard: asyncio.Queue[protocol.TunnelEvent | protocol.SessionEnded] = asyncio.Queue()

        def keep(body: protocol.Up) -> None:
            has_room = heard.qsize() < _MAX_WAITING_EVENTS
            if isinstance(body, protocol.SessionEnded) or (
                isinstance(body, protocol.TunnelEvent) and has_room
            ):
                heard.put_nowait(body)

        async with self._listen(run, keep):
            while await self._is_under_way(run) or not await self._is_gone(run) or not heard.empty():
                yield "quiet", None
                while message := await _next(heard):
                    if isinstance(message, protocol.SessionEnded):
                        yield "session_ended", await self._masked(run, message.reason)
                        return
                    yield "event", await self._masked(run, message.event)
        yield "session_ended", "gone"

    async def _forward(
        self, run: Run, method: str, path: str, body: Any, timeout: float
    ) -> protocol.TunnelResponse:
        request = protocol.TunnelRequest(requestId=secrets.token_hex(16), method=method, path=path, body=body)
        responses: asyncio.Queue[protocol.TunnelResponse] = asyncio.Queue()

        def keep(body: protocol.Up) -> None:
            if isinstance(body, protocol.TunnelResponse) and body.requestId == request.requestId:
                responses.put_nowait(body)

        async with self._listen(run, keep):
            delivery = await self.downlink.send(run.id, request)
            if delivery is SendResult.TOO_LARGE:
                raise TooLarge(f"NATS carries at most {self.channel.max_payload:,} bytes in a message.")
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    while delivery is not SendResult.UNHEARD:
                        if response := await _next(responses):
                            return response
                        if await self._is_gone(run) and responses.empty():
                            break
        raise AgentUnreachable("The agent did not answer. It may have ended, or it may have no live tunnel.")

    async def _is_under_way(self, run: Run) -> bool:
        """Whether the run has no outcome. Its pod may be starting; if it has died, the watcher ends it."""
        stored = await self.reports.get(run.id)
        return stored is not None and stored.outcome is None

    async def _is_gone(self, run: Run) -> bool:
        # After an outage of the broker, the agent needs a moment to subscribe again too.
        if (since := self.channel.listening_since) is None or clock.now() < since + _CHECK_SECONDS:
            return False
        # Agents ignore a signal, so all that it does is show whether one is subscribed.
        return await self.downlink.send(run.id, protocol.Signal(name="ping")) is SendResult.UNHEARD

    def _listen(self, run: Run, keep: Callable[[protocol.Up], None]) -> AbstractAsyncContextManager[None]:
        def hear(data: bytes) -> None:
            with suppress(BadMessage):
                keep(protocol.parse_up(data).body)

        return self.channel.listen(run.id, hear)

    async def _masked(self, run: Run, value: Any) -> Any:
        text = json.dumps(value, ensure_ascii=False)
        if (masked := await self.secrets.mask(run, text)) == text:
            return value
        with suppress(ValueError):
            return json.loads(masked)
        return masked


async def _next(queue: asyncio.Queue[T]) -> T | None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_CHECK_SECONDS):
            return await queue.get()
    return None
