"""The real loop, steps and store, in a world whose every choice comes from a seed."""

import asyncio
import contextlib
import json
import logging
import math
from collections import Counter
from random import Random
from types import SimpleNamespace

from sqlalchemy import URL, select

from engines.loop.gate import ApprovalNeeded, CallOrigin, Effect, Permit, Refusal
from engines.loop.inputs import UserMessage
from engines.loop.limits import Limits
from engines.loop.runs import AgentRequest, RunState
from engines.loop.tool_selection import ToolSelection
from engines.loop.values import Call, Caller, ModelError, Outcome, Reply, Usage
from engines.loop.waits import Closing, WaitKind
from engines.ports import Observer
from engines.steps.model import ModelCaller
from engines.steps.step import Steps
from engines.steps.tools import ToolCaller
from orchestrator.store import cancelling, records, runs, tables, waits
from orchestrator.store.database import Database
from orchestrator.store.execution import TurnStore
from orchestrator.store.intake import Intake, Submission
from orchestrator.store.journal import Journal
from orchestrator.store.schema import migrate

CALLER = Caller("customer-1", ("customer",))
LIMITS = Limits(max_steps=6, model_attempts=2, model_backoff=0, context_messages=12)
TOOLS = ["plain", "book", "book", "pay", "gated", "refused", "skill", "agent", "pod", "ask_user"]
DIRECT = {"plain", "book", "gated", "agent", "pod"}
ENGINE = "simulated"


class Crash(BaseException):
    """The process dies here."""


class World:
    """Plays the model, the gate, the launcher and the bus, and keeps a ledger of what really happened."""

    def __init__(self, database, random):
        self.database, self.random, self.journal = database, random, Journal()
        self.session = f"session-{random.random()}"
        self.conversation_id = None
        self.turns = []
        self.launched = []
        self.outcomes = {}
        self.prompts = []
        self.pods = {}
        self.pod_answers = Counter()
        self.calm = False
        self.limits = LIMITS
        self.direct = set()

    def chance(self, probability):
        return not self.calm and self.random.random() < probability

    def maybe_crash(self):
        if self.chance(0.04):
            raise Crash

    async def maybe_cancel(self, turn_id):
        if self.chance(0.03):
            await self.database.write(cancelling.cancel, self.journal, self.conversation_id, turn_id, CALLER)

    async def reply(self, prompt, on_text, on_reasoning):
        self.prompts.append(prompt)
        self.maybe_crash()
        if self.chance(0.12):
            raise ModelError("model_unavailable", "down", retryable=self.chance(0.7))
        if not self.chance(0.6):
            return Reply("An answer.", usage=Usage(1, 1))
        arguments = json.dumps({"input": "do it", "question": "Which?"})
        names = self.random.choices(TOOLS, k=self.random.randint(1, 3))
        return Reply(calls=tuple(Call("same-id", name, arguments) for name in names))

    async def select(self, need):
        return ToolSelection("Instructions.")

    async def check(self, gate_request):
        name = gate_request.call.name
        await self.maybe_cancel(gate_request.turn_id)
        if name in ("refused", "ask_user"):
            return Refusal(Outcome("No.", "not_allowed"))
        if name == "gated" and not gate_request.approved:
            return ApprovalNeeded("digest", compensate_on_failure=self.chance(0.3))
        effect = {"skill": Effect.LOAD_SKILL, "agent": Effect.ENTER_AGENT}.get(name, Effect.RUN)
        assert (name == "unbook") == (gate_request.origin is CallOrigin.COMPENSATION)
        return Permit(
            effect,
            name,
            json.loads(gate_request.call.arguments),
            None,
            compensated_by="unbook" if name == "book" else None,
            compensate_on_failure=name == "pay",
            return_direct=name in self.direct,
        )

    async def launch(self, permit, run):
        self.maybe_crash()
        self.launched.append(run)
        if run.name == "pod":
            self.pods[run.id] = 0
            return RunState.ELSEWHERE
        self.outcomes[run.id] = Outcome("It broke.", "tool_failed") if self.chance(0.25) else Outcome(run.id)
        self.maybe_crash()
        await self.maybe_cancel(run.turn_id)
        return self.outcomes[run.id]

    async def attach(self, run):
        return RunState.ELSEWHERE if run.id in self.pods else self.outcomes.get(run.id, RunState.NOT_STARTED)

    async def answer(self, run, word, outcome):
        self.pod_answers[run.id, word.seq] += 1

    async def stop(self, run):
        pass

    release = stop

    def publish(self, turn_id, event):
        self.maybe_crash()

    def on_cancel(self, turn_id, listener):
        return contextlib.nullcontext()

    async def say(self, text, **more):
        intake = Intake(self.journal, ENGINE, 1000, 100)
        accepted = await self.database.write(
            intake.accept, Submission(CALLER, self.session, UserMessage(text, **more))
        )
        self.conversation_id = accepted.conversation_id
        self.turns.append(accepted.turn_id)

    async def decide_something(self):
        for stored in await self.database.read(waits.open_in, self.conversation_id):
            if self.calm or self.chance(0.5):
                closings = (
                    [Closing.APPROVED, Closing.DENIED]
                    if stored.wait.kind is WaitKind.APPROVAL
                    else [Closing.ANSWERED]
                )
                closing = self.random.choice([*closings * 3, Closing.EXPIRED, Closing.CANCELLED])
                await self.database.write(
                    waits.close_wait, self.journal, stored, closing, CALLER, "That one."
                )

    async def pods_speak(self, *, finishing=True):
        for run_id in list(self.pods):
            if self.chance(0.6):
                self.pods[run_id] += 1
                kind, tool = self.random.choice(
                    [("question", ""), ("tool_call", "plain"), ("tool_call", "gated")]
                )
                word = AgentRequest(run_id, self.pods[run_id], kind, "text", tool)
                await self.database.write(runs.report_request, self.journal, word)
            elif finishing:
                await self.database.write(
                    runs.report_outcome, self.journal, run_id, Outcome(f"Done: {run_id}")
                )

    def steps(self):
        store = TurnStore(self.database, self.limits, self.journal)
        callers = ModelCaller(self, self, self), ToolCaller(self, self, store, self, "here")
        return Steps(store, *callers, self, Observer(), SimpleNamespace(model=str, is_tool=bool))

    async def work(self):
        """Step until the conversation rests. A crash loses all that was not committed."""
        for _ in range(1000):
            steps = self.steps()
            with contextlib.suppress(Crash):
                position = await steps.begin(self.conversation_id, ENGINE)
                if position.turn_id is None:
                    return
                while position.turn_id:
                    position = await steps.step(position, ENGINE, self.random.choice([0, math.inf]))
                    if position.turn_id and position.delay:
                        await self.pods_speak()
        raise AssertionError("The conversation never came to rest.")

    async def play(self):
        for number in range(self.random.randint(1, 4)):
            await self.say(f"Message {number}")
            if self.chance(0.7):
                await self.work()
                await self.pods_speak(finishing=self.chance(0.3))
                await self.decide_something()
        await self.work()
        self.calm = True
        while await self.database.read(waits.open_in, self.conversation_id):
            await self.decide_something()
            await self.work()
        await self.pods_speak()
        await self.work()
        return await self.database.read(records.turns_of, self.conversation_id, 0, 1000)


def sagas_in(connection, conversation_id):
    ours = tables.turns.c.conversation_id == conversation_id
    return dict(connection.execute(select(*tables.turns.c["id", "saga_id"]).where(ours)).all())


def play_all(folder, seeds, kind=World):
    """A world for each seed, played to its end, with its turns' `records` and `saga_ids`, and its `runs`."""

    async def played():
        database = Database(URL.create("sqlite", database=str(folder / "store.sqlite")))
        await database.write(migrate)
        worlds = [kind(database, Random(seed)) for seed in range(seeds)]
        for seed, world in enumerate(worlds):
            world.direct = DIRECT if seed % 3 == 2 else set()
            world.records = await world.play()
            ours = tables.runs.c.conversation_id == world.conversation_id
            world.runs = await database.read(runs.where, ours)
            world.saga_ids = await database.read(sagas_in, world.conversation_id)
        database.close()
        return worlds

    logging.disable(logging.WARNING)
    try:
        return asyncio.run(played())
    finally:
        logging.disable(logging.NOTSET)
