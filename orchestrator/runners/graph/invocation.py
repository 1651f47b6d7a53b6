"""Runs a graph until it ends or pauses. This is on the graph's own event loop, and runs users' code."""

from collections.abc import Iterable, Iterator
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessageChunk
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.errors import GraphInterrupt
from langgraph.store.base import BaseStore
from langgraph.types import Command, Interrupt, StateSnapshot, StreamMode

from engines.loop.runs import Run
from engines.loop.values import Caller, Json
from orchestrator.runners.graph import interrupts, state
from orchestrator.runners.graph.catalog_tools import WAITING
from orchestrator.runners.graph.interrupts import Ask
from orchestrator.runners.graph.requests import Requests
from orchestrator.runners.graph.speaker import Speaker
from orchestrator.runners.graph.targets import Graph, Target
from orchestrator.store.graph_threads import Lease


@dataclass(frozen=True, slots=True)
class Paused:
    asks: dict[str, list[Ask]]
    """What each open interrupt asks, by its id."""
    faults: dict[str, str]
    """Why an interrupt's last answer was not taken."""


class User(dict[str, Any]):
    """The caller, in the shape that LangGraph's server gives to `runtime.server_info.user`."""

    def __init__(self, caller: Caller) -> None:
        roles = list(caller.roles)
        super().__init__(identity=caller.subject, display_name=caller.subject, is_authenticated=True)
        self.update(permissions=roles, roles=roles, sender=caller.sender)
        vars(self).update(self)


@dataclass
class Invocation:
    target: Target
    run: Run
    lease: Lease
    requests: Requests
    config: RunnableConfig
    context: Json
    checkpointer: BaseCheckpointSaver[Any]
    store: BaseStore
    speaker: Speaker
    steps: int = 0
    """How many steps of the graph have ended."""
    _faults: dict[str, str] = field(default_factory=dict)
    _streaming: str | None = None

    async def __call__(self) -> str | Paused:
        async with AsyncExitStack() as exits:
            graph = await self.target.open(self.config, exits)
            graph.checkpointer, graph.store = self.checkpointer, self.store
            try:
                return await self._go_on(graph)
            except Exception as error:
                if not (self.requests.awaits and _is_from_an_interrupt(error)):
                    raise
                return await self._paused(graph)  # Another framework has wrapped our interrupt.

    async def _go_on(self, graph: Graph) -> str | Paused:
        assert self.run.thread
        saved = None if self.lease.is_settled else await graph.aget_state(self.config, subgraphs=True)
        if saved is None or (saved.metadata or {}).get("run_id") != self.run.id:
            return await self._stream(graph, state.input_for(graph, self.run.thread, saved and saved.values))
        resume = {}
        # Only for the open ones: LangGraph would give an earlier answer to the node's next interrupt.
        for each in self._open_interrupts(graph, saved, has_paused=False):
            if answers := self.requests.answers_to(each.id, interrupts.asks_of(each)):
                try:
                    resume[each.id] = interrupts.resume_value(each, answers)
                except interrupts.UnfitAnswer as error:
                    self._faults[each.id] = str(error)
            elif each.id.startswith(interrupts.BREAKPOINT):
                return Paused({each.id: interrupts.asks_of(each)}, {})
        resume = {key: value for key, value in resume.items() if not key.startswith(interrupts.BREAKPOINT)}
        return await self._stream(graph, Command(resume=resume) if resume else None)

    async def _stream(self, graph: Graph, given: object) -> str | Paused:
        assert self.run.thread
        modes: list[StreamMode] = ["values", "updates", "custom"]
        if self.run.thread.streams:
            modes.append("messages")
        stream: Any = graph.astream(
            given, self.config, context=self.context, stream_mode=modes, durability="sync", subgraphs=True
        )
        values, has_paused = None, False
        async with aclosing(stream):
            async for namespace, mode, data in stream:
                if mode == "messages":
                    self._on_message(*data)
                elif mode == "custom" and isinstance(data, str):
                    self.speaker.status(data)
                elif mode == "values" and not namespace:
                    # The first only repeats what was saved, and the graph's end is not saved yet.
                    self.steps += values is not None
                    values = data
                elif mode == "updates" and not namespace:
                    has_paused |= isinstance(data, dict) and "__interrupt__" in data
        return await self._paused(graph) if has_paused else state.reply_in(values, self.run.thread)

    async def _paused(self, graph: Graph) -> Paused:
        saved = await graph.aget_state(self.config, subgraphs=True)
        found = self._open_interrupts(graph, saved, has_paused=not self.requests.awaits)
        return Paused({each.id: interrupts.asks_of(each) for each in found}, self._faults)

    def _open_interrupts(
        self, graph: Graph, saved: StateSnapshot, *, has_paused: bool
    ) -> list[Interrupt[Any]]:
        found = list(_innermost(saved))
        if found or not saved.next:
            return [each for each in found if each.id != WAITING]
        while inner := next((t.state for t in saved.tasks if isinstance(t.state, StateSnapshot)), None):
            saved = inner
        mark = interrupts.breakpoint_before(saved.next, saved.config["configurable"]["checkpoint_id"])
        # A kill at a breakpoint leaves no sign of it, and to resume would be to pass it.
        before, after = graph.interrupt_before_nodes, graph.interrupt_after_nodes
        may_be_at_one = after or before == "*" or not {*before}.isdisjoint(saved.next)
        is_put = self.requests.answers_to(mark.id, interrupts.asks_of(mark))
        return [mark] if has_paused or may_be_at_one or is_put else []

    def _on_message(self, message: object, about: Json) -> None:
        """Pass on the text of one model at a time. Those of parallel nodes would be mixed up."""
        if not isinstance(message, AIMessageChunk):
            return
        if (text := str(message.text)) and self._streaming in (None, message.id):
            self.speaker.write(text, self._streaming is None)
            self._streaming = message.id
        if message.chunk_position == "last" and self._streaming == message.id:
            self._streaming = None


def _innermost(saved: StateSnapshot) -> Iterator[Interrupt[Any]]:
    """The open interrupts. A subgraph saves its own first, so its parent's may be out of date."""
    for task in saved.tasks:
        inner: Iterable[Interrupt[Any]] = ()
        if isinstance(task.state, StateSnapshot):
            inner = list(_innermost(task.state))
        if task.result is None or task.interrupts:
            yield from inner or task.interrupts


def _is_from_an_interrupt(error: BaseException | None) -> bool:
    seen = set()
    while error and id(error) not in seen and not isinstance(error, GraphInterrupt):
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return isinstance(error, GraphInterrupt)
