"""A process's one connection to NATS, which reconnects for ever.

Each connection is a new client. The library's own reconnection gives up for good on some server errors,
and sends what was buffered during an outage long after it mattered.
"""

import asyncio
import itertools
import logging
import random
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from nats.aio.client import DEFAULT_MAX_PAYLOAD_SIZE
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.errors import ConnectionClosedError, MaxPayloadError

from bridge.connection import CONNECTION_ERRORS, FLUSH_SECONDS, Connection, publishing
from bridge.login import Server, read_credentials, servers_in
from bridge.protocol import SendResult

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.25
_LONGEST_RETRY_SECONDS = 2
_OUTBOX_MESSAGES = 10_000
_MAX_LOGGED_CAUSES = 10
_NO_RESPONDERS = "503"


@dataclass(eq=False, slots=True)
class _Listener:
    subject: str
    callback: Callable[[bytes], None]
    subscription: Subscription | None = None

    async def subscribe(self, connection: Connection) -> None:
        self.subscription = await connection.client.subscribe(self.subject, cb=self._receive)

    async def _receive(self, message: Msg) -> None:
        try:
            self.callback(message.data)
        except Exception:
            log.exception("A listener on %s failed.", self.subject)


class Broker:
    """The connection to the servers in `url`, which commas separate. Entering does not wait for one.

    `credentials` is a folder that `bridge.login` reads. If it cannot, this raises `BadCredentials`.
    """

    def __init__(self, url: str, credentials: Path | None = None) -> None:
        read_credentials(credentials)
        urls = url.split(",")
        self._servers = list(servers_in(",".join(random.sample(urls, len(urls)))))
        self._credentials = credentials
        self._connection: Connection | None = None
        self._opened = asyncio.Event()
        self._listeners: set[_Listener] = set()
        self._outbox: asyncio.Queue[tuple[str, bytes]] = asyncio.Queue(_OUTBOX_MESSAGES)
        self._tasks: list[asyncio.Task[None]] = []
        self._closing = False
        self._logged: set[str] = set()
        self.max_payload = DEFAULT_MAX_PAYLOAD_SIZE
        """The size limit of the last server reached, since an answer is sized during an outage too."""

    async def __aenter__(self) -> Self:
        self._tasks = [asyncio.create_task(self._stay_connected()), asyncio.create_task(self._pump())]
        return self

    async def __aexit__(self, *_: object) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                await self._outbox.join()
        # The library swallows a cancellation here and there, so the loops also look at this.
        self._closing = True
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks, timeout=2)

    @property
    def connected(self) -> bool:
        return self._connection is not None and self._connection.client.is_connected

    async def connection(self) -> Connection:
        """Return the open connection, and wait as long as it takes for one."""
        while self._connection is None or not self.connected:
            self._opened.clear()
            await self._opened.wait()
        return self._connection

    async def pause(self, seconds: float) -> None:
        """Sleep, but only until a new connection opens."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                if self._connection:
                    await self._connection.closed.wait()
                await self.connection()

    def publish(self, subject: str, data: bytes) -> None:
        """Queue a message, in order, without blocking. It is dropped if the broker is down or behind."""
        if self.connected:
            with suppress(asyncio.QueueFull):
                self._outbox.put_nowait((subject, data))

    async def send(self, subject: str, data: bytes) -> SendResult:
        """Publish, and find out whether anyone was subscribed."""
        if self._connection is None or not self.connected or self._connection.backed_up:
            return SendResult.UNHEARD
        connection, client = self._connection, self._connection.client
        connection.denied.pop(publishing(subject), None)
        try:
            # The server tells a request's sender at once if there is no subscriber. Nobody need reply.
            inbox = await client.subscribe(client.new_inbox())
            try:
                await client.publish(subject, data, reply=inbox.subject)
                await connection.flush()
                headers = (await inbox.next_msg()).headers if inbox.pending_msgs else None
            finally:
                await inbox.unsubscribe()
        except MaxPayloadError:
            return SendResult.TOO_LARGE
        except CONNECTION_ERRORS:
            return SendResult.UNKNOWN
        if publishing(subject) in connection.denied or (headers and headers.get("Status") == _NO_RESPONDERS):
            return SendResult.UNHEARD
        return SendResult.HEARD

    @asynccontextmanager
    async def listen(
        self, subject: str, callback: Callable[[bytes], None], confirm_seconds: float = FLUSH_SECONDS
    ) -> AsyncIterator[None]:
        """Subscribe, now if the broker is up, and again on every new connection."""
        listener = _Listener(subject, callback)
        self._listeners.add(listener)
        try:
            if connection := self._connection:
                with suppress(*CONNECTION_ERRORS):
                    await listener.subscribe(connection)
                    await connection.flush(confirm_seconds)
            yield
        finally:
            self._listeners.remove(listener)
            if listener.subscription:
                with suppress(*CONNECTION_ERRORS):
                    await listener.subscription.unsubscribe()

    async def _pump(self) -> None:
        while not self._closing:
            subject, data = await self._outbox.get()
            if self._connection and not self._connection.backed_up:
                with suppress(*CONNECTION_ERRORS):
                    await self._connection.client.publish(subject, data)
            self._outbox.task_done()

    async def _stay_connected(self) -> None:
        retry, servers = RETRY_SECONDS, itertools.cycle(self._servers)
        while not self._closing:
            connection, server = Connection(), next(servers)
            try:
                await self._connect(connection, server)
                while await connection.lasts(1):
                    retry = RETRY_SECONDS
                self._log_error(connection.client.last_error or ConnectionClosedError())
            except CONNECTION_ERRORS as error:
                self._log_error(error)
            finally:
                self._connection = None
                await connection.close()
            await asyncio.sleep(retry)
            if server is self._servers[-1]:
                retry = min(retry * 2, _LONGEST_RETRY_SECONDS)

    async def _connect(self, connection: Connection, server: Server) -> None:
        await connection.open(server, self._credentials, self._log_error)
        self._connection, self.max_payload = connection, connection.client.max_payload
        for listener in list(self._listeners):
            if listener in self._listeners:
                await listener.subscribe(connection)
        self._opened.set()
        if self._logged:
            log.info("Connected to NATS.")
        self._logged.clear()

    def _log_error(self, error: Exception) -> None:
        cause = str(error) or type(error).__name__
        if cause not in self._logged and len(self._logged) < _MAX_LOGGED_CAUSES and not self._closing:
            log.warning("Trouble with NATS: %s. Trying on.", cause)
            self._logged.add(cause)
