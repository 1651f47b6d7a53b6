"""A process's one connection to NATS, which reconnects for ever.

Each connection is a new client. The library's own reconnection gives up for good on some server errors,
and sends what was buffered during an outage long after it mattered.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Self

from nats.aio.client import DEFAULT_MAX_PAYLOAD_SIZE, Client
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.errors import ConnectionClosedError, MaxPayloadError
from nats.errors import Error as NatsError

from bridge.protocol import SendResult

log = logging.getLogger(__name__)

CONNECTION_ERRORS = (NatsError, OSError, TimeoutError)
RETRY_SECONDS = 0.25
_LONGEST_RETRY_SECONDS = 2
_PING_SECONDS = 2
"""A connection is given up when two pings in a row go unanswered: after 4 to 6 s of silence."""
_FLUSH_SECONDS = 5
_CLOSE_SECONDS = 1
_MAX_UNSENT_BYTES = 16 * 1024 * 1024
_OUTBOX_MESSAGES = 10_000
_NO_RESPONDERS = "503"


@dataclass(frozen=True, slots=True)
class Connection:
    """One NATS client, for use inside `bridge/`. It is never reopened."""

    client: Client = field(default_factory=Client)
    closed: asyncio.Event = field(default_factory=asyncio.Event)

    @property
    def backed_up(self) -> bool:
        return self.client.pending_data_size > _MAX_UNSENT_BYTES

    async def flush(self, seconds: float = _FLUSH_SECONDS) -> None:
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
        # The library would keep the socket until a silent server had read all that was written to it.
        with suppress(AttributeError):
            self.client._transport._bare_io_writer.transport.abort()  # type: ignore[union-attr]
        self.closed.set()

    async def lasts(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.closed.wait()
        return self.client.is_connected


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
    """The connection to the servers in `url`, which commas separate. Entering does not wait for one."""

    def __init__(self, url: str) -> None:
        self._servers = [server.strip() for server in url.split(",")]
        self._connection: Connection | None = None
        self._opened = asyncio.Event()
        self._listeners: set[_Listener] = set()
        self._outbox: asyncio.Queue[tuple[str, bytes]] = asyncio.Queue(_OUTBOX_MESSAGES)
        self._tasks: list[asyncio.Task[None]] = []
        self._closing = False
        self._last_error = ""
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
        return SendResult.UNHEARD if headers and headers.get("Status") == _NO_RESPONDERS else SendResult.HEARD

    @asynccontextmanager
    async def listen(
        self, subject: str, callback: Callable[[bytes], None], confirm_seconds: float = _FLUSH_SECONDS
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
        retry = RETRY_SECONDS
        while not self._closing:
            connection = Connection()
            try:
                await self._connect(connection)
                while await connection.lasts(1):
                    retry = RETRY_SECONDS
                await self._log_error(connection.client.last_error or ConnectionClosedError())
            except CONNECTION_ERRORS as error:
                await self._log_error(error)
            finally:
                self._connection = None
                await connection.close()
            await asyncio.sleep(retry)
            retry = min(retry * 2, _LONGEST_RETRY_SECONDS)

    async def _connect(self, connection: Connection) -> None:
        async def on_close() -> None:
            connection.closed.set()

        await connection.client.connect(
            self._servers,
            allow_reconnect=False,
            max_reconnect_attempts=-1,
            reconnect_time_wait=1,
            ping_interval=_PING_SECONDS,
            # With no limits, the library never blocks a writer, its own pings among them. We have our own.
            pending_size=0,
            flusher_queue_size=0,
            error_cb=self._log_error,
            closed_cb=on_close,
        )
        self._connection, self.max_payload = connection, connection.client.max_payload
        for listener in list(self._listeners):
            if listener in self._listeners:
                await listener.subscribe(connection)
        self._opened.set()
        if self._last_error:
            log.info("Connected to NATS.")
        self._last_error = ""

    async def _log_error(self, error: Exception) -> None:
        cause = str(error) or type(error).__name__
        if cause != self._last_error and not self._closing:
            log.warning("Trouble with NATS: %s. Trying on.", cause)
        self._last_error = cause
