"""The orchestrator's end of NATS: everything that runs say, kept through our outages.

Every process of an installation hears every message, each run's in order. One acknowledgement, from
whichever has stored it first, takes a message off the stream. So a handler must be safe to repeat.
"""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import partial

from nats.aio.msg import Msg
from nats.aio.subscription import Subscription
from nats.errors import NotJSMessageError
from nats.js.errors import NotFoundError

from bridge.broker import RETRY_SECONDS, Broker
from bridge.connection import CONNECTION_ERRORS, Connection, publishing, subscribing
from bridge.permissions import NOBODY, denials, try_permissions
from bridge.protocol import CANCELS, SendResult, callback_subject, down_subject, up_subject
from bridge.stream import MAX_BACKLOG, Stream

log = logging.getLogger(__name__)

Handler = Callable[[str, bytes], Awaitable[None]]
"""A handler takes a run's id and one message. If it raises, the message is delivered again."""

_RECHECK_SECONDS = 10
_API_SECONDS = 2
_CLOSE_SECONDS = 2
_BIND_ATTEMPTS = 3
_STORE_ATTEMPTS = 30
_TEMPORARILY_UNAVAILABLE = 10008
_MAX_BACKLOG_BYTES = 64 * 1024 * 1024


class Channel:
    def __init__(self, broker: Broker, prefix: str, stream: Stream) -> None:
        self._broker = broker
        self._prefix = prefix
        self._stream = stream
        self._subjects = [up_subject(prefix, "*"), callback_subject("*")]
        self._queues: dict[str, deque[Msg]] = {}
        self._bytes: Counter[str] = Counter()
        self._overflowing: set[str] = set()
        self._queued: set[int] = set()
        """The stream's sequence numbers of the messages in the queues."""
        self._tasks: set[asyncio.Task[None]] = set()
        self._connection: Connection | None = None
        self._since = 0.0
        self._warned = False
        self._closed = False
        """The subscriptions last as long as the broker's connection, and so outlive `receive`."""
        self._electing = False
        """Whether JetStream is there but has no leader, and so may hold messages that we cannot see."""
        self.durable = False
        """Whether JetStream keeps what is said while we are down."""

    @property
    def listening_since(self) -> float | None:
        """The time since which we have listened without a break, or None during an outage."""
        return self._since if self._connection and self._connection.client.is_connected else None

    @property
    def max_payload(self) -> int:
        return self._broker.max_payload

    async def ready(self) -> bool:
        """Whether we are listening, and the broker answers now and has denied us nothing."""
        with suppress(*CONNECTION_ERRORS):
            if connection := self._connection:
                await connection.flush()
                return not denials(connection)
        return False

    @asynccontextmanager
    async def receive(self, on_agent: Handler, on_tool: Handler) -> AsyncIterator[None]:
        listening = asyncio.create_task(self._keep_listening(partial(self._enqueue, on_agent, on_tool)))
        try:
            yield
        finally:
            self._closed = True
            listening.cancel()
            if self._tasks and not self.durable:
                # Nothing will offer these messages again.
                await asyncio.wait(self._tasks, timeout=_CLOSE_SECONDS)
            for task in self._tasks:
                task.cancel()
            await asyncio.wait([listening, *self._tasks], timeout=_CLOSE_SECONDS)

    async def send(self, run_id: str, data: bytes) -> SendResult:
        return await self._broker.send(down_subject(self._prefix, run_id), data)

    def publish(self, run_id: str, data: bytes) -> None:
        """Send a message that the agent will ask for again if it is lost."""
        self._broker.publish(down_subject(self._prefix, run_id), data)

    def listen(self, run_id: str, callback: Callable[[bytes], None]) -> AbstractAsyncContextManager[None]:
        """Pass on what one agent says from now on, with no promise of delivery."""
        return self._broker.listen(up_subject(self._prefix, run_id), callback)

    async def caught_up(self, run_id: str) -> bool:
        """Whether all that the broker has had from the run is handled. False if that cannot be told."""
        connection = self._connection
        if connection is None or self._electing:
            return False
        subjects = up_subject(self._prefix, run_id), callback_subject(run_id)
        try:
            await connection.flush()
            if not self.durable:
                return not any(subject in self._queues for subject in subjects)
            manager = connection.client.jsm(timeout=_API_SECONDS)
            for subject in subjects:
                try:
                    last = await manager.get_last_msg(self._stream.name, subject)
                except NotFoundError:
                    continue
                floor = (await manager.consumer_info(self._stream.name, self._stream.consumer)).ack_floor
                if floor is None or floor.stream_seq < (last.seq or 0):
                    return False
        except CONNECTION_ERRORS:
            return False
        return True

    async def _keep_listening(self, receive: Callable[[Msg], Awaitable[None]]) -> None:
        while True:
            connection = await self._broker.connection()
            try:
                await self._subscribe(connection, receive)
            except CONNECTION_ERRORS:
                # Start afresh, so that no subscription is left over or made twice.
                await connection.close()
            finally:
                self._connection = None
            await asyncio.sleep(RETRY_SECONDS)

    async def _subscribe(self, connection: Connection, receive: Callable[[Msg], Awaitable[None]]) -> None:
        client, down = connection.client, down_subject(self._prefix, NOBODY)
        await client.subscribe(self._stream.deliveries, cb=receive)
        plain: list[Subscription] = []
        while True:
            # Checked again and again: JetStream can start late, and a stream can be deleted.
            self.durable = await self._bind(connection)
            if not self.durable and not plain:
                plain = [await client.subscribe(subject, cb=receive) for subject in self._subjects]
            while self.durable and plain:
                await plain.pop().unsubscribe()
            listened_to = [self._stream.deliveries] if self.durable else self._subjects
            if self._connection is None or denials(connection):
                await self._check_permissions(connection, listened_to)
            if connection.denied.keys() & {publishing(down), *map(subscribing, listened_to)}:
                self._connection = None
            elif self._connection is None:
                self._connection, self._since = connection, time.time()
            if not await connection.lasts(_RECHECK_SECONDS):
                return

    async def _check_permissions(self, connection: Connection, listened_to: list[str]) -> None:
        lost = set(denials(connection)) & set(map(subscribing, [*listened_to, CANCELS]))
        connection.denied.clear()
        await try_permissions(connection, self._prefix, listened_to)
        if lost - connection.denied.keys():
            # They have been granted since, and only a new connection makes those subscriptions again.
            await connection.close()

    async def _bind(self, connection: Connection) -> bool:
        # A busy server, or a race with another process that is starting, fails one attempt.
        for _ in range(_BIND_ATTEMPTS):
            try:
                await self._stream.ensure(connection.client.jsm(timeout=_API_SECONDS), self._subjects)
            except CONNECTION_ERRORS as error:
                if not connection.client.is_connected:
                    raise
                if isinstance(error, TimeoutError):
                    # A server that answers nothing is down, which says nothing about its JetStream.
                    await connection.flush()
                denied = next((f"it denies us a {each}" for each in connection.denied if "$js." in each), "")
                cause = getattr(error, "description", None) or denied or type(error).__name__
                self._electing = getattr(error, "err_code", None) == _TEMPORARILY_UNAVAILABLE
            else:
                self._warned = self._electing = False
                return True
        if not self._warned:
            log.warning(
                "JetStream is not available (%s), so NATS keeps nothing for us. What a tool, or an agent "
                "that does not hold its reply, says while this service is down will be lost, and its run "
                "will end as outcome_unknown. Start nats-server with -js to prevent that.",
                cause,
            )
        self._warned = True
        return False

    async def _enqueue(self, on_agent: Handler, on_tool: Handler, message: Msg) -> None:
        """Queue a message. A queue for each run keeps its order, and lets it hold up no other run."""
        if self._closed:
            return
        subject, number = message.subject, _number_in_stream(message)
        if number in self._queued:
            # Offered again only because we are behind.
            return
        if subject not in self._queues:
            self._queues[subject] = deque()
            task = asyncio.create_task(self._drain(subject, on_agent, on_tool))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        queue = self._queues[subject]
        queue.append(message)
        if number:
            self._queued.add(number)
        self._bytes[subject] += len(message.data)
        while len(queue) > MAX_BACKLOG or self._bytes[subject] > _MAX_BACKLOG_BYTES:
            # The oldest goes, because a run's reply is its last message.
            self._queued.discard(_number_in_stream(self._take(subject)))
            if subject not in self._overflowing:
                self._overflowing.add(subject)
                log.warning("Too many messages wait on %r, so the oldest are dropped.", subject)

    def _take(self, subject: str) -> Msg:
        message = self._queues[subject].popleft()
        self._bytes[subject] -= len(message.data)
        return message

    async def _drain(self, subject: str, on_agent: Handler, on_tool: Handler) -> None:
        tokens = subject.split(".")
        from_tool = subject == callback_subject(tokens[-1])
        handle = partial(on_tool, tokens[-1]) if from_tool else partial(on_agent, tokens[-2])
        # A shared stream also holds other installations' prefixes.
        ours = from_tool or subject == up_subject(self._prefix, tokens[-2])
        while self._queues[subject]:
            message = self._take(subject)
            number = _number_in_stream(message)
            if (not ours or await _stored(handle, message)) and number:
                with suppress(*CONNECTION_ERRORS):
                    await message.ack()
            self._queued.discard(number)
        del self._queues[subject], self._bytes[subject]
        self._overflowing.discard(subject)


def _number_in_stream(message: Msg) -> int:
    """The message's sequence number, or 0 if JetStream does not keep it."""
    with suppress(NotJSMessageError, ValueError):
        return message.metadata.sequence.stream
    return 0


async def _stored(handle: Callable[[bytes], Awaitable[None]], message: Msg) -> bool:
    """Handle a message, and say whether that worked. One that JetStream does not keep is retried here."""
    for attempt in range(1 if _number_in_stream(message) else _STORE_ATTEMPTS):
        if attempt:
            await asyncio.sleep(1)
        try:
            await handle(message.data)
        except Exception as error:
            # The error's text can quote the message.
            log.error("A message on %r could not be stored (%s).", message.subject, type(error).__name__)
        else:
            return True
    return False
