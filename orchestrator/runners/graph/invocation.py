"""Runs a graph until it ends or pauses. This is on the graph's own event loop, and runs users' code."""

import warnings
from collections.abc import Generator, Iterable, Iterator
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.constants import START
from langgraph.errors import GraphInterrupt
from langgraph.pregel import Pregel
from langgraph.pregel._loop import PregelLoop
from langgraph.store.base import BaseStore
from langgraph.types import Command, Interrupt, StateSnapshot, StreamMode

from engines.loop.runs import LeftBy, Run
from engines.loop.values import Caller, Json
from orchestrator.runners.graph import interrupts, state
from orchestrator.runners.graph.attachments import Attachments
from orchestrator.runners.graph.catalog_tools import WAITING
from orchestrator.runners.graph.interrupts import Ask
from orchestrator.runners.graph.requests import Requests
from orchestrator.runners.graph.targets import Graph, Target
from orchestrator.store.graphs.checkpointer import Checkpointer
from orchestrator.tools import ToolError, current_run


class _NothingToSave:
    def result(self) -> None:
        pass

    def __await__(self) -> Generator[None, None, None]:
        yield from ()


# A subgraph with `checkpointer=False` inherits our `durability="sync"`. LangGraph then warns, and fails as it
# waits for a save that it never began.
cast(Any, PregelLoop)._put_checkpoint_fut = _NothingToSave()
warnings.filterwarnings("ignore", "`durability` has no effect")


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
    left_by: LeftBy
    requests: Requests
    config: RunnableConfig
    context: Json
    checkpointer: Checkpointer
    store: BaseStore
    attachments: Attachments | None = None
    _faults: dict[str, str] = field(default_factory=dict)

    async def __call__(self) -> str | Paused:
        async with AsyncExitStack() as exits:
            graph = await self.target.open(self.config, exits)
            graph.checkpointer, graph.store = self.checkpointer, self.store
            self.checkpointer.pacing.triggers = graph.trigger_to_nodes
            try:
                return await self._go_on(graph)
            except Exception as error:
                if not (self.requests.awaits and _is_from_an_interrupt(error)):
                    raise
                return await self._paused(graph)  # Another framework has wrapped our interrupt.

    async def _go_on(self, graph: Graph) -> str | Paused:
        assert self.run.thread
        is_settled = self.left_by in (LeftBy.NOTHING, LeftBy.FINISHED_RUN)
        saved = None if is_settled else await graph.aget_state(self.config, subgraphs=True)
        if saved is None or (saved.metadata or {}).get("run_id") != self.run.id:
            given = state.input_for(graph, self.run.thread, saved and saved.values, self.attachments)
            return await self._stream(graph, given)
        if self.left_by is LeftBy.SUSPENDED_LAUNCH and not saved.tasks:
            raise ToolError("The graph has been changed, and no longer has the node that was waiting.")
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
        # To listen inside nodes and subgraphs costs a twentieth of a short run.
        is_watched = self.run.thread.streams or not self.run.thread.is_reply
        modes: list[StreamMode] = ["values", "updates", "custom"] if is_watched else ["values", "updates"]
        stream: Any = graph.astream(
            given,
            self.config,
            context=self.context,
            stream_mode=modes,
            durability="sync",
            subgraphs=is_watched,
        )
        values, has_paused = None, False
        async with aclosing(stream):
            async for *namespace, mode, data in stream:
                if mode == "custom" and isinstance(data, str):
                    current_run().progress(data)
                elif mode == "values" and not any(namespace):
                    values = data
                elif mode == "updates" and not any(namespace):
                    has_paused |= isinstance(data, dict) and "__interrupt__" in data
        # A breakpoint after the last node holds nothing up.
        if has_paused and ((paused := await self._paused(graph)).asks or self.requests.awaits):
            return paused
        return state.reply_in(values, self.run.thread)

    async def _paused(self, graph: Graph) -> Paused:
        saved = await graph.aget_state(self.config, subgraphs=True)
        found = self._open_interrupts(graph, saved, has_paused=not self.requests.awaits)
        asks = {each.id: interrupts.with_schemas(interrupts.asks_of(each), graph) for each in found}
        return Paused(asks, self._faults)

    def _open_interrupts(
        self, graph: Graph, saved: StateSnapshot, *, has_paused: bool
    ) -> list[Interrupt[Any]]:
        found = list(_innermost(saved))
        if found or not saved.next:
            return [each for each in found if each.id != WAITING]
        graph, saved = _deepest(graph, saved)
        mark = interrupts.breakpoint_before(saved.next, saved.config["configurable"]["checkpoint_id"])
        # A kill at a breakpoint leaves no sign of it, and to resume would be to pass it.
        before, after = graph.interrupt_before_nodes, graph.interrupt_after_nodes
        may_be_at_one = after or before == "*" or not {*before}.isdisjoint(saved.next)
        is_put = self.requests.answers_to(mark.id, interrupts.asks_of(mark))
        return [mark] if has_paused or is_put or (may_be_at_one and START not in saved.next) else []


def _deepest(graph: Graph, saved: StateSnapshot) -> tuple[Graph, StateSnapshot]:
    """The innermost subgraph that has begun and not ended, or else the graph itself."""
    for task in saved.tasks:
        if isinstance(task.state, StateSnapshot) and task.state.next:
            inner = dict(graph.get_subgraphs()).get(task.name)
            return _deepest(inner if isinstance(inner, Pregel) else graph, task.state)
    return graph, saved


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
