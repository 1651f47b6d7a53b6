"""Follows a turn for a listener: its text as it is written, status lines, and its record at the end."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from engines.background import Tasks
from engines.loop.events import Event, Narration, ReasoningDelta, StatusLine, TextDelta, TurnChanged
from engines.loop.relay import Relay
from engines.loop.takeover import NOTICE, labelled
from engines.loop.turn import CANCELLED, Ending
from engines.ports import StoreUnavailable
from orchestrator.conversations.calls import ToolCall, calls_of
from orchestrator.conversations.service import Conversations
from orchestrator.errors import NotFound
from orchestrator.store import histories, records
from orchestrator.store.handoffs import Slot
from orchestrator.store.intake import Accepted
from orchestrator.store.records import TurnRecord

T = TypeVar("T")

MISSED = "While you were away:\n\n{replies}\n\n---\n\n"
LEFT_OUT = "(Earlier replies are left out here. The conversation's page has them.)"
LISTENER_LAG_SECONDS = 0.3


@dataclass(frozen=True, slots=True)
class ReplyText:
    pieces: list[str]
    """The tokens that were waiting, which can go out in one write. A turn's add up to its whole reply."""


@dataclass(frozen=True, slots=True)
class ReasoningText:
    text: str


@dataclass(frozen=True, slots=True)
class KeepAlive:
    """The update that says that nothing has been sent for a keep-alive period."""


@dataclass(frozen=True, slots=True)
class TurnUpdated:
    record: TurnRecord


@dataclass(frozen=True, slots=True)
class TurnEnded:
    record: TurnRecord
    ending: Ending
    missed: str
    """The replies that were put before this one."""
    marking: asyncio.Task[None] | None = field(default=None, compare=False)
    """The write that marks the turn as seen."""


@dataclass(frozen=True, slots=True)
class CallStarted:
    call: ToolCall


@dataclass(frozen=True, slots=True)
class CallRunning:
    """A call has passed the gate. A quick one can end before this is seen."""

    call: ToolCall


@dataclass(frozen=True, slots=True)
class CallEnded:
    """A call has its outcome. Its `CallStarted` came before, even if an earlier turn made the call."""

    call: ToolCall


CallUpdate = CallStarted | CallRunning | CallEnded
Update = ReplyText | ReasoningText | StatusLine | KeepAlive | CallUpdate | TurnUpdated | TurnEnded


class Client(Protocol):
    async def is_disconnected(self) -> bool: ...


class Follower:
    def __init__(self, conversations: Conversations, keepalive: float) -> None:
        self._conversations = conversations
        self._database = conversations.database
        self.keepalive = keepalive
        self._tasks = Tasks()
        self._marking: dict[asyncio.Task[None], str] = {}
        """The writes that are marking turns as seen, each with its conversation."""

    async def follow(
        self,
        accepted: Accepted,
        client: Client | None = None,
        tokens: bool = True,
        milestones: bool = False,
        calls: bool = False,
    ) -> AsyncGenerator[Update]:
        """Yield a turn's updates, up to `TurnEnded`. The turn is marked seen if `client` is still there."""
        engine, relay, reasoning_relay = self._conversations.engine, Relay(), Relay()
        shown: list[str] = []
        told: set[tuple[type, str]] = set()
        missed: str | None = None if accepted.unseen_replies or accepted.queued_behind else ""
        last = self._conversations.intake.handoffs.ended.setdefault(accepted.turn_id, Slot())
        async with engine.stream(accepted.turn_id) as events:
            if may_be_untold := accepted.repeated:
                events.put_nowait(TurnChanged(finished=True))
            else:
                engine.invoke(accepted.conversation_id, accepted.new_conversation)
            quiet_at = asyncio.get_running_loop().time() + self.keepalive
            while True:
                batch = await _next_events(events, quiet_at, until_change=calls)
                record, made = None, list[ToolCall]()
                if any(isinstance(e, TurnChanged) and (e.finished or milestones or calls) for e in batch):
                    record, made = await self._look(accepted, last, calls)
                if record and record.is_queued and may_be_untold:
                    # Whoever answered its wait may have left this to us, so that no token is missed.
                    engine.invoke(accepted.conversation_id)
                    may_be_untold = False

                ending, news = record.ending if record else None, _news_of(made, told)
                pieces = [piece for event in batch if tokens and (piece := _text_of(relay, event))]
                if ending and tokens and (rest := relay.finish(_as_told(ending), ending.quotes)):
                    if news:  # The end of the reply follows the calls that led to it.
                        news.append(ReplyText([rest]))
                    else:
                        pieces.append(rest)
                if missed is None and (pieces or news or ending):
                    missed, shown = await self._missed(accepted)
                    pieces[:0] = [missed] if missed and tokens else []
                reasoning = _reasoning_of(reasoning_relay, batch, ending) if tokens else ""

                updates: list[Update] = [event for event in batch if isinstance(event, StatusLine)]
                updates += [TurnUpdated(record)] if record and milestones else []
                updates += [ReasoningText(reasoning)] if reasoning else []
                updates += [ReplyText(pieces)] if pieces else []
                updates += news if batch else [KeepAlive()]
                for update in updates:
                    yield update
                if record and ending:
                    marking = await self._mark_seen(client, record, shown)
                    yield TurnEnded(record, ending, missed or "", marking)
                    return
                if updates:
                    quiet_at = asyncio.get_running_loop().time() + self.keepalive

    async def result(self, accepted: Accepted, client: Client | None = None) -> TurnEnded:
        [ended] = [u async for u in self.follow(accepted, client, tokens=False) if isinstance(u, TurnEnded)]
        return ended

    async def _look(
        self, accepted: Accepted, last: Slot[TurnRecord], calls: bool
    ) -> tuple[TurnRecord | None, list[ToolCall]]:
        """The turn as it stands, and its calls if they are wanted."""
        if not calls:
            return last.value or await self._read(records.turn, accepted.turn_id), []
        history = await self._read(histories.of_turn, accepted.conversation_id, accepted.turn_id)
        return (history.record, calls_of(history)) if history else (None, [])

    async def _mark_seen(
        self, client: Client | None, record: TurnRecord, shown: list[str]
    ) -> asyncio.Task[None] | None:
        """Begin the write, off the reply's path. If it is lost, the replies are shown once more."""
        if client is None or await client.is_disconnected():
            return None
        heard = record.read_by or record.id
        task = self._tasks.start("mark_seen", self._database.write(records.mark_seen, [*shown, heard], heard))
        self._marking[task] = record.conversation_id
        task.add_done_callback(self._marking.pop)
        return task

    async def _read(self, read: Callable[..., T | None], *ids: str) -> T | None:
        try:
            record = await self._database.read(read, *ids)
        except StoreUnavailable:  # the bus goes on saying that the turn has ended
            return None
        if record is None:
            raise NotFound("The conversation was erased.")
        return record

    async def _missed(self, accepted: Accepted) -> tuple[str, list[str]]:
        if accepted.queued_behind:
            # The turn before may have a listener of its own, who needs a moment to say so.
            await asyncio.sleep(LISTENER_LAG_SECONDS)
        key, turn_id = accepted.conversation_id, accepted.turn_id
        # A quick client's next message can overtake the mark of the reply that it has just read.
        if marking := [task for task, its_key in self._marking.items() if its_key == key]:
            await asyncio.wait(marking)
        try:
            unseen = await self._database.read(records.unseen_before, key, turn_id)
        except StoreUnavailable:
            return "", []
        return missed_text(unseen), [record.id for record in unseen]


def missed_text(unseen: list[TurnRecord]) -> str:
    """The text that goes before a reply, to bring its reader up to date."""
    texts = [_missed_reply(record.ending) for record in unseen[-records.MAX_MISSED :] if record.ending]
    replies = "\n\n".join(filter(None, [LEFT_OUT, *texts] if len(unseen) > records.MAX_MISSED else texts))
    return MISSED.format(replies=replies) if replies else ""


async def _next_events(events: asyncio.Queue[Event], quiet_at: float, until_change: bool) -> list[Event]:
    """The events that are waiting. `until_change` keeps the text that follows a call behind that call."""
    try:
        async with asyncio.timeout_at(quiet_at):
            batch = [await events.get()]
    except TimeoutError:
        return []
    while not (events.empty() or (until_change and isinstance(batch[-1], TurnChanged))):
        batch.append(events.get_nowait())
    return batch


def _news_of(calls: list[ToolCall], told: set[tuple[type, str]]) -> list[Update]:
    """The updates that a listener has not been `told` yet."""
    news: list[Update] = []
    for call in calls:
        for kind, holds in ((CallStarted, True), (CallRunning, call.running), (CallEnded, call.outcome)):
            if holds and (kind, call.id) not in told:
                told.add((kind, call.id))
                news.append(kind(call))
    return news


def _text_of(relay: Relay, event: Event) -> str:
    if isinstance(event, TextDelta):
        return relay.token(event)
    return relay.narration(event) if isinstance(event, Narration) else ""


def _reasoning_of(relay: Relay, batch: list[Event], ending: Ending | None) -> str:
    streamed = "".join([relay.token(event) for event in batch if isinstance(event, ReasoningDelta)])
    return streamed + relay.finish(ending.reasoning) if ending else streamed


def _as_told(ending: Ending) -> str:
    return labelled(ending.result) if ending.from_person else ending.result


def _missed_reply(ending: Ending) -> str:
    # The notice of a takeover is no news by now, and may be untrue.
    result = ending.result.removeprefix(NOTICE).lstrip() if ending.awaits_person else _as_told(ending)
    failed = ending.failure and ending.failure.code != CANCELLED
    return "\n\n".join(filter(None, (result, f"That turn failed. {ending.error}" if failed else "")))
