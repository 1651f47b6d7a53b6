"""LangGraph's checkpointer for one agent in one conversation. `threads` has the SQL."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
    PendingWrite,
    get_checkpoint_id,
    get_checkpoint_metadata,
)
from sqlalchemy import Connection

from orchestrator.store.database import Database
from orchestrator.store.graphs import threads
from orchestrator.store.graphs.access import Access, GroupCommit, Guard, done
from orchestrator.store.graphs.errors import UnsavableState
from orchestrator.store.graphs.pacing import Pacing, is_start
from orchestrator.store.graphs.serializer import dump, load
from orchestrator.store.graphs.threads import Chain, History, Saved

T = TypeVar("T")

MAX_CHECKPOINT_BYTES = 16 * 1024 * 1024
"""The most that a checkpoint, or what one task writes, may take."""

Outline = dict[Chain, dict[str, Saved]]
Histories = tuple[dict[str, History], dict[int, bytes]]


class Checkpointer(BaseCheckpointSaver[int]):
    """Whatever thread id a graph passes, it reads and writes only within `thread`.

    State is serialised on the caller's thread, so none of the user's code runs inside a transaction.
    """

    def __init__(
        self, database: Database, loop: asyncio.AbstractEventLoop, thread: str, guard: Guard
    ) -> None:
        super().__init__()
        self._thread = thread
        self._access = Access(database, loop, guard)
        self._log = GroupCommit[dict[str, Any]](self._access, lambda c, rows: threads.append(c, thread, rows))
        self.pacing = Pacing()
        self.is_new = False
        """Whether the thread is known to have been empty, which saves a read."""
        self.has_progressed = False
        """Whether a node or a task has ended, and so need not run again."""
        self.before_saving: Callable[[Any], Any] = lambda value: value
        self.after_loading: Callable[[Any], Any] = lambda value: value
        """These two take out of a state, and put back, what is stored elsewhere."""

    def with_allowlist(self, extra_allowlist: object) -> "Checkpointer":
        """Stay the same object, even under LANGGRAPH_STRICT_MSGPACK: `serializer` decides what is loaded."""
        return self

    async def flush(self, *, but_held: bool = False) -> None:
        """Wait until all that has been handed over is stored."""
        if not but_held:
            self._log.release()
        if self._log.last:
            await self._access.awaited(self._log.last)

    async def flush_results(self) -> None:
        """Store a node's result that still waits, as for a `@task` that outlives its node."""
        if not self.pacing.is_early and (stored := self._log.release()):
            await self._access.awaited(stored)

    def take_held(self) -> Sequence[dict[str, Any]]:
        """The rows that wait for a commit, which the caller is then to store."""
        return self._log.take_held()

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._loaded(config, self._access.wait(lambda: self._load(config)))

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._loaded(config, await self._access.awaited(self._load(config)))

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        self._access.wait(lambda: self._put(config, checkpoint, metadata))
        return _config(_chain(config), checkpoint["id"])

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        await self._access.awaited(self._put(config, checkpoint, metadata))
        return _config(_chain(config), checkpoint["id"])

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        if writes:
            self._access.wait(lambda: self._put_writes(config, writes, task_id, task_path))

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        if writes:
            await self._access.awaited(self._put_writes(config, writes, task_id, task_path))

    def delete_thread(self, thread_id: str) -> None:
        self._access.wait(lambda: self._forget(thread_id))

    async def adelete_thread(self, thread_id: str) -> None:
        await self._access.awaited(self._forget(thread_id))

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return self._decode_histories(self._access.wait(lambda: self._histories(config, channels)))

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return self._decode_histories(await self._access.awaited(self._histories(config, channels)))

    def _load(self, config: RunnableConfig) -> Future[Saved | None]:
        chain, checkpoint_id = _chain(config), get_checkpoint_id(config)
        if self.is_new and not (self._log.held or self._log.last):
            return done(None)
        return self._read(lambda c: threads.load(c, self._thread, chain, checkpoint_id))

    def _read(self, work: Callable[[Connection], T]) -> Future[T]:
        return self._access.read(work, after=self._log.release())

    def _loaded(self, config: RunnableConfig, saved: Saved | None) -> CheckpointTuple | None:
        if saved is None:
            return None
        row, chain = saved.row, _chain(config)
        parent = _config(chain, row.parent_id) if row.parent_id else None
        writes: list[PendingWrite] = [
            (each.task_id, each.channel, self._state(each.body)) for each in saved.writes
        ]
        return CheckpointTuple(
            _config(chain, row.checkpoint_id), self._state(row.body), load(row.details), parent, writes
        )

    def _state(self, body: bytes) -> Any:
        return self.after_loading(load(body))

    def _put(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata
    ) -> Future[None]:
        checkpoint = self.before_saving(checkpoint)
        values = checkpoint["channel_values"]
        body = dump(checkpoint, values)
        if len(body) > MAX_CHECKPOINT_BYTES:
            raise _too_large(len(body), {name: dump(value, {}) for name, value in values.items()})
        # LangGraph counts the steps since each delta channel's last snapshot, and so names them all.
        deltas = metadata.get("counters_since_delta_snapshot") or ()
        replayed = [name for name in deltas if name in checkpoint["channel_versions"] and name not in values]
        row = {
            **_columns(config),
            "checkpoint_id": checkpoint["id"],
            "parent_id": get_checkpoint_id(config),
            "body": body,
            "details": dump(get_checkpoint_metadata(config, metadata), {}),
            "held": json.dumps([*values]),
            "replayed": json.dumps(replayed),
        }
        is_outermost = _chain(config) == Chain(self._thread)
        return self._log.add([row], hold=is_outermost and self.pacing.holds_checkpoint(checkpoint, metadata))

    def _put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str
    ) -> Future[None]:
        task = {"checkpoint_id": get_checkpoint_id(config), "task_id": task_id, "task_path": task_path}
        rows: list[dict[str, Any]] = [
            {
                **_columns(config),
                **task,
                "number": WRITES_IDX_MAP.get(channel, number),
                "channel": channel,
                "body": dump(self.before_saving(value), {channel: value}),
            }
            for number, (channel, value) in enumerate(writes)
        ]
        if (size := sum(len(row["body"]) for row in rows)) > MAX_CHECKPOINT_BYTES:
            raise _too_large(size, {row["channel"]: row["body"] for row in rows})
        chain, has_ended = _chain(config), all(row["number"] >= 0 for row in rows)
        # An inner graph with a thread of its own may begin anew each time.
        self.has_progressed |= has_ended and not is_start(task_path) and chain.thread_id == self._thread
        channels = [channel for channel, _ in writes]
        hold = chain == Chain(self._thread) and self.pacing.holds_writes(task_path, channels, has_ended)
        return self._log.add(rows, hold=hold)

    def _forget(self, thread_id: str) -> Future[None]:
        if str(thread_id) == self._thread:
            self._log.take_held()
        return self._access.write(lambda c: threads.forget(c, self._thread, str(thread_id)))

    def _histories(self, config: RunnableConfig, channels: Sequence[str]) -> Future[Histories]:
        chain, named = _chain(config), get_checkpoint_id(config)

        def read(connection: Connection) -> Histories:
            members = threads.outline(connection, self._thread)[chain]
            start = members.get(named) if named else threads.newest(members)
            found = {channel: threads.history(members, start, channel) for channel in channels}
            rows = [row for past in found.values() for row in (past.seed, *past.writes) if row]
            return found, threads.bodies(connection, rows)

        return self._read(read)

    def _decode_histories(self, histories: Histories) -> dict[str, DeltaChannelHistory]:
        found, bodies = histories
        decoded: dict[str, DeltaChannelHistory] = {}
        for channel, past in found.items():
            writes = [(row.task_id, channel, self._state(bodies[row.position])) for row in past.writes]
            decoded[channel] = {"writes": writes}
            if past.seed:
                decoded[channel]["seed"] = self._state(bodies[past.seed.position])["channel_values"][channel]
        return decoded

    def _outline(self) -> Future[Outline]:
        return self._read(lambda connection: threads.outline(connection, self._thread))

    def _matching(
        self,
        outline: Outline,
        config: RunnableConfig | None,
        details: Mapping[str, Any] | None,
        before: RunnableConfig | None,
    ) -> Sequence[RunnableConfig]:
        """Name the checkpoints that `list` is asked for, newest first."""
        given = config["configurable"] if config else {}
        named, bound = given.get("checkpoint_id"), get_checkpoint_id(before) if before else None
        found = [
            (saved.row.position, _config(chain, checkpoint_id))
            for chain, members in outline.items()
            if str(given.get("thread_id", chain.thread_id)) == chain.thread_id
            and given.get("checkpoint_ns") in (None, chain.namespace)
            for checkpoint_id, saved in members.items()
            if saved.row.whole
            and (not named or checkpoint_id == named)
            and (not bound or checkpoint_id < bound)
            and (not details or details.items() <= load(saved.row.details).items())
        ]
        return [each for _, each in sorted(found, key=lambda pair: -pair[0])]

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        outline = await self._access.awaited(self._outline())
        for each in self._matching(outline, config, filter, before)[:limit]:
            if found := await self.aget_tuple(each):
                yield found

    # Last, since its name hides the type `list` from the signatures below it.
    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        for each in self._matching(self._access.wait(self._outline), config, filter, before)[:limit]:
            if found := self.get_tuple(each):
                yield found


def _chain(config: RunnableConfig) -> Chain:
    given = config["configurable"]
    return Chain(str(given["thread_id"]), given.get("checkpoint_ns") or "")


def _columns(config: RunnableConfig) -> dict[str, str]:
    chain = _chain(config)
    return {"thread_id": chain.thread_id, "namespace": chain.namespace}


def _config(chain: Chain, checkpoint_id: str) -> RunnableConfig:
    named = {"thread_id": chain.thread_id, "checkpoint_ns": chain.namespace, "checkpoint_id": checkpoint_id}
    return {"configurable": named}


def _too_large(size: int, channels: Mapping[str, bytes]) -> UnsavableState:
    largest = max(channels, key=lambda name: len(channels[name]), default="")
    return UnsavableState(
        f"The graph's state takes {size:,} bytes, and a checkpoint holds at most {MAX_CHECKPOINT_BYTES:,}. "
        f"The largest channel is {largest!r}. Trim it, or keep large values outside the state."
    )
