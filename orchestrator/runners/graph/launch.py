"""One launch of a graph: it takes the thread, runs until the graph ends or pauses, and lets the thread go."""

import asyncio
import copy
import logging
import time
import weakref
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import uvloop
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphRecursionError
from sqlalchemy import Connection

from engines.loop import announcements
from engines.loop.decide import BUDGET_SPENT
from engines.loop.failures import without_addresses
from engines.loop.gate import Permit
from engines.loop.runs import Activity, AgentRequest, Lease, LeftBy, Report, Run, RunState
from engines.loop.values import Outcome
from engines.ports import StoreUnavailable, Superseded
from orchestrator.catalog.code import explain
from orchestrator.catalog.problems import BrokenEntry
from orchestrator.catalog.snapshot import catalog_for
from orchestrator.catalog.threads import LoopBlocked, UserThreads, loop_for
from orchestrator.runners.contract import LaunchRefused, RunnerContext
from orchestrator.runners.current_run import as_current_run
from orchestrator.runners.graph import GraphAgent, catalog_tools, loading
from orchestrator.runners.graph.activity import Recorder
from orchestrator.runners.graph.attachments import Attachments
from orchestrator.runners.graph.invocation import Invocation, Paused, User
from orchestrator.runners.graph.requests import Requests
from orchestrator.runners.graph.speaker import Speaker
from orchestrator.runners.results import Results
from orchestrator.store import graph_threads
from orchestrator.store.graph_threads import Asked, Busy
from orchestrator.store.graphs.checkpointer import Checkpointer
from orchestrator.store.graphs.errors import UnsavableState
from orchestrator.store.graphs.subject_store import SubjectStore

log = logging.getLogger(__name__)

RUN_SECONDS = 3600
"""How long a graph may run without a pause, unless its manifest has `timeoutSeconds`."""
REPORT_SECONDS = 1
"""How often a running graph's activity and held results are stored, and so how much a kill can lose."""
MAX_SHOWN_CHARS = 4000
"""The characters that the timeline keeps of a tool's input, and of its output."""
_CODES: dict[type, str] = {GraphRecursionError: BUDGET_SPENT, UnsavableState: "state_not_saved"}
_threads: defaultdict[str, UserThreads] = defaultdict(UserThreads)


class Launch:
    def __init__(self, context: RunnerContext, permit: Permit, run: Run, lock: asyncio.Lock) -> None:
        self._context, self._permit, self._run, self._lock = context, permit, run, lock
        self._thread = graph_threads.thread_of(run)
        self._results = Results.of(context)
        self._checkpointer = Checkpointer(
            context.database, asyncio.get_running_loop(), self._thread, self._fence_a_save
        )
        self._catalog = context.catalog.current
        self._attachments = Attachments(context.files, run) if run.files and context.files else None
        if self._attachments:
            self._checkpointer.before_saving = self._attachments.empty
            self._checkpointer.after_loading = self._attachments.fill
        self._recorder = Recorder()
        self._changed = asyncio.Event()
        self._is_all_here = False
        """Whether the store has nothing yet of what the run has asked or done."""
        self.holder = ""
        self.requests: Requests | None = None
        """The run's requests, once this launch has the thread."""
        self.task = asyncio.create_task(self._work())
        self.task.add_done_callback(lambda _: self._changed.set())

    async def news(self) -> Outcome | RunState | None:
        """Wait until the graph ends, or waits for an answer. None if it has been suspended."""
        while not self.task.done():
            if self.requests and self.requests.is_asking:
                return RunState.ASKING
            self._changed.clear()
            await self._changed.wait()
        if self.task.cancelled():
            raise Superseded
        return self.task.result()

    async def stop(self) -> None:
        self.task.cancel()
        await asyncio.wait([self.task])
        self._recorder.close()
        with suppress(Superseded):
            await self._store(self._fence)

    async def _work(self) -> Outcome | None:
        run = self._run
        self._catalog = await catalog_for(self._context.catalog, run.caller)
        agent = self._catalog.entries.get(self._permit.agent or "")
        if not isinstance(agent, GraphAgent):
            return Outcome(f'The graph behind "{run.name}" is no longer in the catalog.', "launch_failed")
        async with self._lock:
            lease, asked = await self._take()
            if isinstance(lease, Busy):
                return _busy(run, lease)
            self.holder, self._is_all_here = lease.holder, lease.is_first
            self._checkpointer.is_new = lease.left_by is LeftBy.NOTHING
            mask = partial(self._context.secrets.mask, run)
            self.requests = requests = Requests(agent, run, asked, mask, self._store_request)
            requests.on_change = self._changed.set
            try:
                credentials = await self._context.secrets.reveal(self._permit, run)
                async with as_current_run(self._context, run, credentials):
                    result = await self._invoke(agent, lease, requests)
                if isinstance(result, Paused):
                    await self._suspend(result, requests)
                    return None
                outcome = await self._results.success(run, result, is_string=False)
            except (Superseded, StoreUnavailable):
                raise
            except Exception as error:
                outcome = await self._failure(error)
            finally:
                requests.suspend()  # A thread that still waits for a call's result would wait for ever.
            self._recorder.close()
            last_step = tuple(self._checkpointer.take_held())
            report = Report(outcome.text, outcome.code, holder=self.holder, last_step=last_step)
            if outcome.ok and self._is_all_here and run.thread and run.thread.is_reply:
                return replace(report, activity=tuple(await self._activity()))
            await self._store(lambda connection: graph_threads.finish(connection, run, report))
            return outcome

    async def _invoke(self, agent: GraphAgent, lease: Lease, requests: Requests) -> str | Paused:
        context, run, loop = self._context, self._run, asyncio.get_running_loop()
        where = loop_for((f"graphs in {root}" for root in loading.roots_of(agent)), uvloop.new_event_loop)
        speaker = Speaker(context.bus, context.secrets, run)
        catalog_tools.current.set((weakref.ref(requests), loop))
        invocation = Invocation(
            loading.target_of(agent),
            run,
            lease.left_by,
            requests,
            self._config(agent, speaker),
            copy.deepcopy(agent.context),
            self._checkpointer,
            SubjectStore(context.database, loop, run.caller.subject, run.caller.sender, self._fence),
            self._attachments,
        )
        seconds = getattr(self._permit.entry, "timeout_seconds", None) or agent.timeout_seconds or RUN_SECONDS
        due = time.monotonic() + seconds
        work = asyncio.create_task(_threads[agent.name].call_on(where, invocation, due))
        try:
            while not (await asyncio.wait([work], timeout=min(REPORT_SECONDS, due - time.monotonic())))[0]:
                if time.monotonic() >= due:
                    raise LaunchRefused(
                        f"The graph ran for over {seconds:g} seconds, and was stopped.", "timeout"
                    )
                await self._checkpointer.flush_results()
                if self._recorder.ended:
                    await self._store(self._fence)
            await speaker.finish()
            await self._checkpointer.flush(but_held=True)
            return work.result()
        finally:
            work.cancel()
            speaker.close()

    def _config(self, agent: GraphAgent, speaker: Speaker) -> RunnableConfig:
        caller, streams = self._run.caller, self._run.thread and self._run.thread.streams
        tools = catalog_tools.tools_for(self._catalog, agent, caller)
        # Under the names that LangGraph's server uses, which also gives the context here.
        ours = {"thread_id": self._thread, "assistant_id": agent.name, "graph_id": agent.name, "tools": tools}
        who = {"langgraph_auth_user": User(caller), "langgraph_auth_user_id": caller.subject}
        config = RunnableConfig(
            configurable=copy.deepcopy(agent.context) | ours | who,
            metadata={"run_id": self._run.id},
            callbacks=[self._recorder, speaker] if streams else [self._recorder],
        )
        if agent.max_iterations:
            config["recursion_limit"] = agent.max_iterations
        return config

    async def _suspend(self, paused: Paused, requests: Requests) -> None:
        await self._checkpointer.flush()
        asked: list[AgentRequest] = []
        for interrupt_id, asks in paused.asks.items():
            asked += await requests.put(interrupt_id, asks, paused.faults.get(interrupt_id, ""))

        def suspend(connection: Connection) -> None:
            graph_threads.suspend(connection, self._run, self.holder, requests.awaits)
            graph_threads.add_requests(connection, self._run, asked)

        await self._store(suspend)

    async def _failure(self, error: Exception) -> Outcome:
        if isinstance(error, LaunchRefused):
            return error.outcome
        if isinstance(error, LoopBlocked):
            return Outcome(f'"{self._run.name}" cannot be called for now: {error}.', "tool_stuck")
        is_ours = isinstance(error, UnsavableState | BrokenEntry)
        cause, trace = (str(error), "") if is_ours else await UserThreads().call(explain, error)
        if trace:
            trace = await self._context.secrets.mask(self._run, trace)
            log.warning("The graph %s failed in run %s:\n%s", self._run.name, self._run.id, trace.rstrip())
            cause = without_addresses(cause)
        return await self._results.failure(self._run, _CODES.get(type(error), "agent_failed"), cause)

    async def _store_request(self, request: AgentRequest) -> None:
        def add(connection: Connection) -> None:
            self._fence(connection)
            graph_threads.add_requests(connection, self._run, [request])

        # A call is known by its task, whose id comes from a checkpoint. An `@entrypoint` waits for none.
        await self._checkpointer.flush()
        await self._store(add)

    async def _store(self, work: Callable[[Connection], None]) -> None:
        """Do a write that begins with the fence, and add what the graph has done since the last one."""
        self._is_all_here = False
        activity = await self._activity()

        def write(connection: Connection) -> None:
            work(connection)
            graph_threads.add_activity(connection, self._run, activity)

        await self._context.database.write_with_retry(write)

    async def _activity(self) -> list[Activity]:
        ended = self._recorder.ended
        return [
            replace(each, input=await self._shown(each.input), output=await self._shown(each.output))
            for each in [ended.popleft() for _ in range(len(ended))]
        ]

    async def _shown(self, text: str) -> str:
        masked = await self._context.secrets.mask(self._run, text) if text else ""
        return masked if len(masked) <= MAX_SHOWN_CHARS else f"{masked[:MAX_SHOWN_CHARS]}…"

    async def _take(self) -> tuple[Lease | Busy, list[Asked]]:
        if claimed := self._run.thread and self._run.thread.lease:
            return claimed, []
        return await self._context.database.write(graph_threads.take_for_launch, self._run)

    def _fence(self, connection: Connection, **changes: object) -> None:
        graph_threads.fence(connection, self._run, self.holder, **changes)

    def _fence_a_save(self, connection: Connection) -> None:
        self._fence(connection, progressed=self._checkpointer.has_progressed)


def _busy(run: Run, busy: Busy) -> Outcome:
    """The answer to a message that comes while the graph waits. To take it would drop what it waits for."""
    lead = f"`{run.name}` is still waiting, and has not read this message. Send it again afterwards."
    if run.thread and run.thread.is_reply:
        return Outcome("\n\n".join(filter(None, (lead, announcements.remind(busy.waits)))))
    return Outcome(lead, "agent_busy")
