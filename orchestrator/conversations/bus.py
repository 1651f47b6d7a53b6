"""The `Bus` port: events reach listeners in this process at once, and those in others over NATS.

A poll of the store backs it up, so that an ending or a cancel is never missed, only heard late.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from bridge.protocol import CANCELS, turn_subject
from engines import background
from engines.loop.events import Event, StatusLine, TurnChanged
from orchestrator.store import records
from orchestrator.store.database import Database

if TYPE_CHECKING:
    from bridge.broker import Broker

T = TypeVar("T")

POLL_SECONDS = 0.2
SUBSCRIBE_SECONDS = 0.5
"""How long a turn waits for NATS to confirm its listener. Without that, its reply can only come later."""
_ENVELOPE = TypeAdapter[tuple[str, str, Event]](
    tuple[str, str, Annotated[Event, Field(discriminator="kind")]]
)


class TurnBus:
    def __init__(self, database: Database, broker: "Broker | None") -> None:
        self._database = database
        self._broker = broker
        self._process = secrets.token_hex(6)
        self._listeners: dict[str, list[Callable[[Event], None]]] = {}
        self._cancel_listeners: dict[str, list[Callable[[TurnChanged], None]]] = {}
        self._watching = asyncio.Event()
        self._revisions: dict[str, int] = {}
        self._muted: set[str] = set()
        """The turns that a person has taken over. What a model or an agent still writes reaches nobody."""

    def publish(self, turn_id: str, event: Event) -> None:
        self.deliver(turn_id, event)
        if self._broker:
            stops = isinstance(event, TurnChanged) and (event.cancelled or event.taken_over)
            subject = CANCELS if stops else turn_subject(turn_id)
            with suppress(ValueError):  # half a surrogate pair, in a status line
                self._broker.publish(subject, _ENVELOPE.dump_json((self._process, turn_id, event)))

    @asynccontextmanager
    async def listen(self, turn_id: str, listener: Callable[[Event], None]) -> AsyncIterator[None]:
        def receive(data: bytes) -> None:
            if (heard := self._from_another_process(data)) and not self._is_muted(*heard):
                listener(heard[1])

        with self._registered(self._listeners, turn_id, listener):
            if self._broker is None:
                yield
            else:
                async with self._broker.listen(turn_subject(turn_id), receive, SUBSCRIBE_SECONDS):
                    yield

    @contextmanager
    def on_cancel(self, turn_id: str, listener: Callable[[TurnChanged], None]) -> Iterator[None]:
        with self._registered(self._cancel_listeners, turn_id, listener):
            yield

    async def run(self) -> None:
        def receive(data: bytes) -> None:
            if heard := self._from_another_process(data):
                self.deliver(*heard)

        async with AsyncExitStack() as stack:
            if self._broker:
                await stack.enter_async_context(self._broker.listen(CANCELS, receive))
            await background.repeat("turn_poll", self._poll, longest_retry=POLL_SECONDS)

    async def _poll(self) -> None:
        if not (self._listeners or self._cancel_listeners):
            await background.sleep(None, self._watching)
        await asyncio.sleep(POLL_SECONDS)
        watched = [*(self._listeners.keys() | self._cancel_listeners.keys())]
        states = await self._database.read(records.states, watched) if watched else {}
        for turn_id in watched:
            revision, finished, cancelled, taken_over = states.get(turn_id, (0, True, True, False))
            # A step that has only just begun may not have heard of the takeover.
            is_owed = taken_over and turn_id in self._cancel_listeners
            if finished or cancelled or is_owed or revision != self._revisions.get(turn_id):
                self.deliver(turn_id, TurnChanged(finished, cancelled, taken_over=taken_over))
        self._muted &= self._listeners.keys()
        self._revisions = {turn_id: state[0] for turn_id, state in states.items()}

    def deliver(self, turn_id: str, event: Event) -> None:
        """Give an event to this process's listeners only."""
        for listener in () if self._is_muted(turn_id, event) else self._listeners.get(turn_id, ()):
            listener(event)
        if isinstance(event, TurnChanged) and (event.cancelled or event.taken_over):
            if event.taken_over and turn_id in self._listeners:
                self._muted.add(turn_id)
            for on_cancel in self._cancel_listeners.get(turn_id, ()):
                on_cancel(event)

    def _is_muted(self, turn_id: str, event: Event) -> bool:
        return turn_id in self._muted and not isinstance(event, TurnChanged | StatusLine)

    @contextmanager
    def _registered(self, table: dict[str, list[T]], key: str, listener: T) -> Iterator[None]:
        table.setdefault(key, []).append(listener)
        self._watching.set()
        try:
            yield
        finally:
            table[key].remove(listener)
            if not table[key]:
                del table[key]

    def _from_another_process(self, data: bytes) -> tuple[str, Event] | None:
        try:
            process, turn_id, event = _ENVELOPE.validate_json(data)
        except ValidationError:  # such as a later release's event
            return None
        return None if process == self._process else (turn_id, event)
