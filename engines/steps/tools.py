"""Takes calls through the gate to a launcher, and follows their runs. No other code launches."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace

from engines import clock
from engines.loop import edits, interruptions, launching, saga, schedule_tools, threads
from engines.loop.events import StatusLine
from engines.loop.gate import Permit
from engines.loop.launching import RunUpdate
from engines.loop.runs import Report, Run, RunState
from engines.loop.tasks import Task
from engines.loop.turn import Turn
from engines.loop.values import Outcome
from engines.ports import Bus, Gate, Store, Superseded, SuspendingLauncher

STOP_SECONDS = 2
ALONE_SECONDS = 3
UNCONFIRMED_SECONDS = 15
RELAY_SECONDS = 0.1
"""How long a pod agent's call, or its result, can be held up by a slower run of the same round."""
QUIET_TICKS = 5
"""While a graph waits for a slow call, its other branches' calls are looked for this much less often."""
_GOING_ON = (RunState.ELSEWHERE, RunState.UNCONFIRMED, RunState.ASKING)


class ToolCaller:
    def __init__(self, gate: Gate, launcher: SuspendingLauncher, store: Store, bus: Bus, place: str) -> None:
        self._gate = gate
        self._launcher = launcher
        self._store = store
        self._bus = bus
        self._place = place
        self._last_launch = asyncio.Lock()
        self._following: dict[str, asyncio.Task[RunUpdate]] = {}
        """The tasks that follow runs, by run. They go on while their step attends to a pod agent."""

    async def check_gate(self, turn: Turn, tasks: list[Task]) -> None:
        for task in tasks:
            decision = await self._gate.check(launching.gate_request_for(turn, task))
            launching.on_decision(turn, task, decision, self._place, clock.now())

    async def plan(self, turn: Turn, tasks: list[Task]) -> None:
        schedule_tools.carry_out(turn, tasks, await self._store.plans(turn), clock.now())

    async def follow_runs(self, turn: Turn, tasks: list[Task]) -> float | None:
        """Launch or find each run, side by side. If all are elsewhere, give the seconds to wait for them."""
        found = await self.look(turn, tasks, alone=True)
        return None if await self.take_in(turn, tasks, found) else await self.pause(turn, found)

    async def look(self, turn: Turn, tasks: list[Task], *, alone: bool = False) -> dict[str, RunUpdate]:
        """The slow part of `follow_runs`. Unless its frame is `alone`, it changes nothing in the turn."""
        # Before the read, so that a run which is no longer followed has its outcome in what is read.
        followed = {task.id: self._following.get(task.id) for task in tasks}
        earlier = [task.id for task in tasks if task.id not in turn.claimed]
        stored = await self._store.updates(earlier) if earlier else {}
        if len(stored) < len(earlier):
            raise Superseded
        if len(tasks) == 1 and not followed[tasks[0].id]:
            found = {tasks[0].id: await self._follow(turn, tasks[0], stored.get(tasks[0].id), alone=alone)}
            if found[tasks[0].id].run.thread and not turn.writes.outcomes:  # A `Report` is whole.
                found = await self._with_news(found)
            return found
        follows = [followed[task.id] or self._spawn(turn, task, stored.get(task.id)) for task in tasks]
        return await self._gather(follows, _owed(tasks))

    async def take_in(self, turn: Turn, tasks: list[Task], found: dict[str, RunUpdate]) -> bool:
        """Act on what `look` has found. False if there is nothing to do but wait for a report."""
        moved = [
            launching.on_update(turn, task, found[task.id], clock.now()) for task in tasks if task.id in found
        ]
        if any(moved):
            return True
        for run in (stuck := _stuck(found, _owed(tasks))):
            await self._launcher.suspend(run)
        return bool(stuck)

    async def pause(self, turn: Turn, found: dict[str, RunUpdate]) -> float:
        return UNCONFIRMED_SECONDS if is_unconfirmed(found) else await self._store.pause(turn, [*found])

    async def reported(self, run_ids: list[str]) -> set[str]:
        """Those of these runs that have ended, or have asked for something."""
        found = await self._store.updates(run_ids)
        return {key for key, each in found.items() if each.run.outcome or each.requests}

    async def answer(self, turn: Turn, tasks: list[Task]) -> None:
        for task in tasks:
            assert task.word and task.outcome
            run = (await self._store.updates([task.word.run_id]))[task.word.run_id].run
            if run.outcome is None and (ending := launching.ending_from(task)):
                await self._launcher.stop(run)
                await self._finish(run, ending)
            elif run.outcome is None:
                await self._launcher.answer(run, task.word, edits.answer_for(task))
            launching.on_answered(turn, task, task.word)

    async def stop_saga(self, turn: Turn) -> None:
        assert turn.progress.undo
        runs, open_waits, scheduled = await self._store.saga(turn)
        ended = await asyncio.gather(*(self._stop(run) for run in runs))
        if threaded := [run.id for run in ended if run.thread]:
            for update in (await self._store.updates(threaded)).values():
                threads.on_activity(turn, update.run, update.activity)
        schedule_tools.take_back(turn, turn.progress.undo, scheduled)
        saga.on_stopped(turn, turn.progress.undo, ended, open_waits)

    async def release(self, runs: list[Run]) -> None:
        for run in runs:
            await self._launcher.release(run)

    def _spawn(self, turn: Turn, task: Task, update: RunUpdate | None) -> asyncio.Task[RunUpdate]:
        run_id = task.id
        follow = self._following[run_id] = asyncio.create_task(self._follow(turn, task, update))
        follow.add_done_callback(lambda _: self._following.pop(run_id, None))
        return follow

    async def _gather(
        self, follows: list[asyncio.Task[RunUpdate]], owed: dict[str, str]
    ) -> dict[str, RunUpdate]:
        """An update of every run; or of some, once an agent has spoken, or is stuck, or has a result due."""
        try:
            ticks, known = 0, set[str]()
            while True:
                done, pending = await asyncio.wait(follows, timeout=RELAY_SECONDS)
                if any(follow.cancelled() for follow in done):
                    raise Superseded
                found = {update.run.id: update for update in (follow.result() for follow in done)}
                is_quiet = found.keys() == known and all(
                    e.run.thread or e.run.outcome for e in found.values()
                )
                ticks, known = ticks + 1, {*found}
                if is_quiet and ticks % QUIET_TICKS:
                    continue
                found = await self._with_news(found)
                if not pending or _stuck(found, owed):
                    return found
                if any(
                    update.run.id in owed if update.run.outcome else update.requests
                    for update in found.values()
                ):
                    return found
        except BaseException:
            for follow in follows:
                follow.cancel()
            raise

    async def _with_news(self, found: dict[str, RunUpdate]) -> dict[str, RunUpdate]:
        """Read the runs again, since a follow gives the news that it began with."""
        stale = [key for key, each in found.items() if each.run.thread or not each.run.outcome]
        fresh = await self._store.updates(stale) if stale else {}
        for key, update in fresh.items():
            found[key] = replace(update, state=found[key].state)
        return found

    async def _follow(
        self, turn: Turn, task: Task, update: RunUpdate | None, *, alone: bool = False
    ) -> RunUpdate:
        if update is None:
            permit, run = turn.claimed.pop(task.id)
            update = RunUpdate(run)
            self._bus.publish(turn.id, StatusLine(f"Running {run.name}"))
            found = await self._launcher.launch(permit, run)
            # One commit serves both the outcome and the turn, when nothing else can report or delay it.
            if alone and isinstance(found, Outcome) and not run.thread:
                turn.writes.outcomes.append((run, found))
                return RunUpdate(replace(run, outcome=found))
        elif update.run.outcome:
            await self._launcher.release(update.run)
            return update
        else:
            found = await self._find(turn, task, update.run)
        if isinstance(found, Report):
            outcome = Outcome(found.text, found.code)
            turn.writes.outcomes.append((update.run, found))
            return RunUpdate(replace(update.run, outcome=outcome), activity=found.activity)
        if isinstance(found, RunState) and found in _GOING_ON:
            return replace(update, state=found)
        return RunUpdate(
            await self._finish(update.run, found if isinstance(found, Outcome) else launching.UNKNOWN)
        )

    async def _find(self, turn: Turn, task: Task, run: Run) -> Outcome | RunState:
        found = await self._launcher.attach(run)
        if isinstance(found, Outcome) or not launching.may_launch_again(run, found):
            return found
        if (again := interruptions.next_launch(run, found)) is None:
            return interruptions.CRASHED
        async with self._alone() if again.launches == interruptions.MAX_LAUNCHES else nullcontext():
            gate_request = launching.gate_request_for(turn, task)
            decision = await self._gate.check(gate_request)
            await self._store.record_relaunch(run, again, gate_request, decision)
            if not isinstance(decision, Permit) or decision.launcher != run.launcher:
                return launching.refusal_to_relaunch(decision, found)
            again = threads.going_on(turn, replace(again, place=self._place))
            return await self._launcher.launch(decision, again)

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """Start last launches one at a time, so that the run which crashes the process fails by itself."""
        await self._last_launch.acquire()
        alone = asyncio.create_task(asyncio.sleep(ALONE_SECONDS))
        alone.add_done_callback(lambda _: self._last_launch.release())
        try:
            yield
        finally:
            alone.cancel()

    async def _stop(self, run: Run) -> Run:
        if run.outcome:
            return run
        if follow := self._following.get(run.id):
            follow.cancel()
        await self._launcher.stop(run)
        found: Outcome | RunState
        try:
            found = await asyncio.wait_for(self._launcher.attach(run), STOP_SECONDS)
        except TimeoutError:
            found = RunState.UNKNOWN
        return await self._finish(run, saga.outcome_after_stop(found))

    async def _finish(self, run: Run, outcome: Outcome) -> Run:
        run = await self._store.finish_run(run, outcome)
        await self._launcher.release(run)
        return run


def is_unconfirmed(found: dict[str, RunUpdate]) -> bool:
    return any(update.state is RunState.UNCONFIRMED for update in found.values())


def first_error(tasks: list[Task]) -> str | None:
    return next((task.outcome.code for task in tasks if task.outcome and task.outcome.code), None)


def _owed(tasks: list[Task]) -> dict[str, str]:
    """The run that waits for each of these calls, if an agent's run made it."""
    return {task.id: task.word.run_id for task in tasks if task.word}


def _stuck(found: dict[str, RunUpdate], owed: dict[str, str]) -> list[Run]:
    """The runs that wait in this process for answers, of which none is on its way in this process."""
    served = {asker for call, asker in owed.items() if call not in found}
    return [each.run for key, each in found.items() if each.state is RunState.ASKING and key not in served]
