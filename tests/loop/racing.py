"""A world of many sub-agents, in which model calls and runs take time, and trouble comes in their middle."""

import asyncio
import contextlib
import json
from collections import defaultdict
from dataclasses import replace
from types import SimpleNamespace

from engines.loop.events import TurnChanged
from engines.loop.runs import RunState
from engines.loop.values import Call, ModelError, Outcome, Reply, Usage
from engines.ports import Observer, StoreUnavailable
from engines.steps.model import ModelCaller
from engines.steps.step import Steps
from engines.steps.tools import ToolCaller
from orchestrator.store import cancelling, runs
from orchestrator.store.execution import TurnStore
from tests.loop.simulation import CALLER, ENGINE, LIMITS, TOOLS, World


class WatchedStore(TurnStore):
    def __init__(self, world):
        super().__init__(world.database, world.limits, world.journal)
        self.world = world

    async def commit(self, turn):
        def snapshot():
            return repr((turn.progress, turn.memory, writes))

        writes, world = turn.writes, self.world
        before = snapshot()
        await world.dawdle(turn.id)
        rest = await super().commit(turn)
        if snapshot() != before:
            world.broken.append("the turn changed during its commit")
        frames = turn.progress.frames
        leaves = [frame for frame in frames if not any(frame.task(other.id) for other in frames)]
        world.most_at_work = max(world.most_at_work, len(leaves))
        if world.chance(0.01):
            raise StoreUnavailable  # Only the acknowledgement is lost.
        return rest

    async def finish_run(self, run, outcome):
        if self.world.chance(0.03):
            raise StoreUnavailable
        return await super().finish_run(run, outcome)


class Racing(World):
    """As with real launchers, a run goes on when its step is gone."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.limits = replace(LIMITS, max_steps=18, parallel_agents=self.random.randint(2, 4))
        self.broken, self.most_at_work, self.troubles = [], 0, set()
        self.live, self.spent, self.listeners = {}, set(), defaultdict(list)
        self.processes = {}

    def maybe_crash(self):
        """A crash is a cancelled process here, since nothing of it may go on to commit."""

    async def dawdle(self, turn_id=None):
        for _ in range(self.random.choice([0, 0, 1, 3])):
            await self.database.read(lambda _: None)
        if not (self.processes and self.chance(0.025)):
            return
        process = self.random.choice([*self.processes])
        self.troubles.add(
            trouble := self.random.choice(["crash", "crash", "rival", "drain", "exit", "cancel"])
        )
        if trouble == "crash":
            process.cancel()
        elif trouble == "rival":
            self.start()
        elif trouble == "drain":
            self.processes[process].leaving.add(ENGINE)
        elif trouble == "exit":
            self.processes[process].give_up()
        elif turn_id:
            await self.database.write(cancelling.cancel, self.journal, self.conversation_id, turn_id, CALLER)
            for listener in self.listeners[turn_id]:
                listener(TurnChanged(cancelled=True))

    async def maybe_cancel(self, turn_id):
        await self.dawdle(turn_id)

    @contextlib.contextmanager
    def on_cancel(self, turn_id, listener):
        self.listeners[turn_id].append(listener)
        try:
            yield
        finally:
            self.listeners[turn_id].remove(listener)

    async def reply(self, prompt, on_text, on_reasoning):
        self.prompts.append(prompt)
        await self.dawdle()
        if self.chance(0.05):
            raise ModelError("model_unavailable", "down", retryable=self.chance(0.7))
        if not self.chance(0.9 if prompt.messages[-1].role == "user" else 0.25):
            return Reply("An answer.", usage=Usage(1, 1))
        arguments = json.dumps({"input": "do it", "question": "Which?"})
        names = self.random.choices(TOOLS + ["book"] * 3, k=self.random.randint(1, 2))
        if not prompt.frame:
            names = ["agent"] * self.random.randint(2, 4) + names[1:]
        return Reply(calls=tuple(Call("same-id", name, arguments) for name in names))

    async def launch(self, permit, run):
        if not await self.database.read(runs.get, run.id):
            self.broken.append("a run was launched before its claim was stored")
        if run.id not in self.spent:
            self.spent.add(run.id)
            self.launched.append(run)
            if run.name == "pod":
                self.pods[run.id] = 0
            else:
                self.live[run.id] = asyncio.create_task(self.perform(run))
        return await self.attach(run)

    async def perform(self, run):
        await self.dawdle(run.turn_id)
        fails = self.chance(0.5 if run.name == "pay" else 0.1)
        self.outcomes[run.id] = Outcome("It broke.", "tool_failed") if fails else Outcome(run.id)
        return self.outcomes[run.id]

    async def attach(self, run):
        if run.id in self.live:
            return await asyncio.shield(self.live[run.id])
        return RunState.ELSEWHERE if run.id in self.pods else RunState.NOT_STARTED

    async def stop(self, run):
        self.spent.add(run.id)

    async def release(self, run):
        pass

    def start(self):
        async def process():
            position = await steps.begin(self.conversation_id, ENGINE)
            has_rested = position.turn_id is None
            while position.turn_id:
                position = await steps.advance(position, ENGINE, self.random.choice([0, 1]))
                if position.turn_id and position.delay:
                    await self.pods_speak()
                    break
            return has_rested

        store = WatchedStore(self)
        callers = ModelCaller(self, self, self), ToolCaller(self, self, store, self, "here")
        steps = Steps(store, *callers, self, Observer(), SimpleNamespace(model=str, is_tool=bool))
        self.processes[task := asyncio.create_task(process())] = steps
        task.add_done_callback(self.processes.pop)
        return task

    async def work(self):
        async with asyncio.timeout(60):
            while True:
                process = self.start()
                while self.processes:
                    await asyncio.wait([*self.processes])
                if not process.cancelled() and process.result():
                    return
