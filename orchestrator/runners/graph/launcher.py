"""Starts a graph's run, or finds it again: in this process, suspended in the store, or cut short."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from engines.loop.gate import Permit
from engines.loop.runs import AgentRequest, Run, RunState
from engines.loop.values import Outcome
from engines.ports import StoreUnavailable
from orchestrator.runners.contract import RunnerContext
from orchestrator.store import graph_threads

if TYPE_CHECKING:
    from orchestrator.runners.graph.launch import Launch

REPLY_SECONDS = 0.002
"""How long pruning waits, so that the reply does not share the interpreter with it."""


class GraphLauncher:
    def __init__(self, context: RunnerContext) -> None:
        self._context = context
        self._database = context.database
        self._live: dict[str, Launch] = {}
        self._threads = WeakValueDictionary[tuple[str, str], asyncio.Lock]()
        """The locks by which two calls of one round take their turns at a thread."""

    async def launch(self, permit: Permit, run: Run) -> Outcome | RunState:
        from orchestrator.runners.graph.launch import Launch

        assert run.thread
        if stale := self._live.get(run.id):
            stale.task.cancel()
        lock = self._threads.setdefault((run.conversation_id, run.thread.agent), asyncio.Lock())
        live = self._live[run.id] = Launch(self._context, permit, run, lock)
        live.task.add_done_callback(lambda _: self._forget(run, live))
        return await live.news() or RunState.ELSEWHERE

    async def attach(self, run: Run) -> Outcome | RunState:
        while True:
            live = self._live.get(run.id)
            is_leased = live and live.requests
            state = await self._database.read(graph_threads.state_of, run)
            if isinstance(state, Outcome):
                return state
            # Another process may have taken the run over, and given it up again.
            if live is None or (is_leased and not (state and state.holder == live.holder)):
                return _state_of_absent(state)
            if state and live.requests:
                live.requests.deliver(state.answers)
            if news := await live.news():
                return news
            self._forget(run, live)

    async def stop(self, run: Run) -> None:
        if live := self._live.pop(run.id, None):
            await live.stop()
        await self._database.write(graph_threads.revoke, run)

    async def answer(self, run: Run, request: AgentRequest, outcome: Outcome) -> None:
        """Store the answer. `attach` follows, in whichever process, and delivers it."""
        await self._database.write(graph_threads.set_answer, request, outcome)

    async def suspend(self, run: Run) -> None:
        if (live := self._live.get(run.id)) and live.requests:
            live.requests.suspend()

    async def release(self, run: Run) -> None:
        if live := self._live.get(run.id):
            live.task.cancel()
        if run.thread and run.thread.is_reply:
            await asyncio.sleep(REPLY_SECONDS)
        with suppress(StoreUnavailable):  # The end of the thread's next run prunes it too.
            await self._database.write(graph_threads.prune, run)

    def _forget(self, run: Run, live: "Launch") -> None:
        if self._live.get(run.id) is live:
            del self._live[run.id]
        if not live.task.cancelled():
            live.task.exception()  # Its follower may be gone, and the next finds the state in the store.


def _state_of_absent(state: graph_threads.ThreadState | None) -> RunState:
    if state is None:
        return RunState.NOT_STARTED
    if state.awaits is None:
        return RunState.SUSPENDED if state.progressed else RunState.UNKNOWN
    can_go_on = any(state.answers.keys() >= {*requests} for requests in state.awaits)
    return RunState.SUSPENDED if can_go_on else RunState.ELSEWHERE
