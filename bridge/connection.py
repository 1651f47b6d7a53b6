"""One connection to one NATS server. No wait on it lacks a deadline, and it knows what it was denied."""

import asyncio
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nats.aio.client import Client
from nats.errors import ConnectionClosedError
from nats.errors import Error as NatsError

from bridge.login import Server, read_credentials

CONNECTION_ERRORS = (NatsError, OSError, TimeoutError)
FLUSH_SECONDS = 5
_CONNECT_SECONDS = 2
_PING_SECONDS = 2
"""A connection is given up when two pings in a row go unanswered: after 4 to 6 s of silence."""
_CLOSE_SECONDS = 1
_MAX_UNSENT_BYTES = 16 * 1024 * 1024
_MAX_DENIALS = 100
_DENIAL = re.compile(r'permissions violation for (publish|subscription) to "([^"]*)"', re.IGNORECASE)


def publishing(subject: str) -> str:
    """How `Connection.denied` names a refusal to publish. The library gives subjects in lower case."""
    return f"publish to {subject.lower()}"


def subscribing(subject: str) -> str:
    return f"subscription to {subject.lower()}"


@dataclass(frozen=True, slots=True)
class Connection:
    """One NATS client, for use inside `bridge/`. It is never reopened."""

    client: Client = field(default_factory=Client)
    closed: asyncio.Event = field(default_factory=asyncio.Event)
    denied: dict[str, None] = field(default_factory=dict)
    """What the server's permissions have refused, oldest first. It says so, but fails no call."""

    async def open(
        self, server: Server, credentials: Path | None, on_error: Callable[[Exception], None]
    ) -> None:
        """Connect, in one attempt. `on_error` hears of what goes wrong afterwards."""
        opened = False

        async def on_trouble(error: Exception) -> None:
            if not opened:
                # The library would go on trying, and then report only that no server is left.
                raise error
            if denial := _DENIAL.search(str(error)):
                self.denied[f"{denial[1]} to {denial[2]}".lower()] = None
                if len(self.denied) > _MAX_DENIALS:
                    del self.denied[next(iter(self.denied))]
            on_error(error)

        async def on_close() -> None:
            self.closed.set()

        options: dict[str, Any] = server.login | read_credentials(credentials)
        try:
            await self.client.connect(
                server.address,
                allow_reconnect=False,
                connect_timeout=_CONNECT_SECONDS,
                ping_interval=_PING_SECONDS,
                # With no limits, the library never blocks a writer, its own pings among them.
                pending_size=0,
                flusher_queue_size=0,
                error_cb=on_trouble,
                closed_cb=on_close,
                **options,
            )
        finally:
            opened = True
        if not self.client.is_connected:
            raise NatsError("the server hung up, as it does if it wants another client certificate")

    async def try_subjects(self, subscribe: Iterable[str], publish: Iterable[str]) -> None:
        """Use each subject once, so that `denied` has those that the server refuses."""
        for subject in subscribe:
            await (await self.client.subscribe(subject)).unsubscribe()
        for subject in publish:
            await self.client.publish(subject)
        await self.flush()

    @property
    def backed_up(self) -> bool:
        return self.client.pending_data_size > _MAX_UNSENT_BYTES

    async def flush(self, seconds: float = FLUSH_SECONDS) -> None:
        """Return once the server has handled everything sent so far."""
        async with asyncio.timeout(seconds):
            # The library writes its ping ahead of buffered commands, so only a second one follows them.
            await self.client.flush()
            await self.client.flush()
        if not self.client.is_connected:
            raise ConnectionClosedError

    async def close(self) -> None:
        # A client that never reached a server has no writer to close.
        with suppress(*CONNECTION_ERRORS, AttributeError):
            async with asyncio.timeout(_CLOSE_SECONDS):
                await self.client.close()
                # If the library has just begun to close by itself, its last write must come before the abort.
                await asyncio.sleep(0)
        # The library would keep the socket until a silent server had read all that was written to it.
        with suppress(AttributeError):
            self.client._transport._bare_io_writer.transport.abort()  # type: ignore[union-attr]
        self.closed.set()

    async def lasts(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.closed.wait()
        return self.client.is_connected
