"""What one launch of a resumable run saves, and how it asks its user a question."""

import asyncio
import json
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from engines import clock
from engines.loop.runs import Checkpoint, Run, RunState
from engines.loop.values import Json, storable
from engines.ports import StoreUnavailable
from orchestrator.runners.contract import LaunchRefused, RunnerContext
from orchestrator.store import runs

MAX_STATE_CHARS = 1_000_000
MAX_QUESTION_CHARS = 20_000
MAX_QUESTIONS = 1000
HOLD_SECONDS = 9
"""How long a run that is held open is believed in, unless its process says so again."""


class SavedRun:
    """Each write raises `Superseded` if the run has ended, or another launch has written since."""

    def __init__(self, context: RunnerContext, run: Run, on_waiting: Callable[[bool], None]) -> None:
        self._context, self._on_waiting = context, on_waiting
        self.run = run
        """The run as of its last answer, with which another turn has taken it over."""
        self._one_at_a_time = asyncio.Lock()
        self._answered = asyncio.Event()
        self.checkpoint = run.checkpoint or Checkpoint()
        self.is_waiting = asyncio.Event()
        """Set while `ask` waits."""
        self.has_returned = False
        """Whether the runner has given an outcome, and so has left nothing under way."""

    @property
    def state(self) -> Json | None:
        """What the run last saved, in this launch or an earlier one."""
        return self.checkpoint.state

    @property
    def answer(self) -> str | None:
        """The answer to the question that was asked with `state`. The next write forgets it."""
        return self.checkpoint.answer

    async def save(self, state: Json | None) -> None:
        """Save what a launch after a crash is to go on from. With None, a crash is `outcome_unknown`."""
        async with self._one_at_a_time:
            await self._write(state)

    async def suspend(self, question: str, state: Json) -> RunState:
        """Ask the user, and hold nothing meanwhile. Return this: the answer comes with the next launch."""
        async with self._one_at_a_time:
            await self._write(state, question)
        return RunState.ELSEWHERE

    async def ask(self, question: str) -> str:
        """Ask the user, and wait in this process. The run's time-out begins again with the answer."""
        async with self._one_at_a_time:
            self._answered.clear()
            await self._write(self.state, question, held_until=clock.now() + HOLD_SECONDS)
            self.is_waiting.set()
            self._on_waiting(True)
            try:
                await self._answered.wait()
            finally:
                self.is_waiting.clear()
                self._on_waiting(False)
            with suppress(StoreUnavailable):  # Only its progress would go unseen.
                stored = await self._context.database.read(runs.get, self.run.id)
                self.run = stored or self.run
            return self.answer or ""

    def deliver(self, stored: Checkpoint | None) -> None:
        """Give `ask` its answer, if the store has it."""
        is_ours = stored and self.is_waiting.is_set() and stored.revision == self.checkpoint.revision
        if stored and is_ours and stored.answer is not None:
            self.checkpoint = replace(self.checkpoint, is_asking=False, answer=stored.answer)
            self.is_waiting.clear()
            self._answered.set()

    async def _write(self, state: Json | None, question: str | None = None, held_until: float = 0) -> None:
        if len(text := storable(json.dumps(state, ensure_ascii=False))) > MAX_STATE_CHARS:
            raise LaunchRefused(f"Its state is over {MAX_STATE_CHARS} characters long.", "output_too_large")
        question = None if question is None else await self._shown(question)
        known, asks = self.checkpoint, question is not None
        new = Checkpoint(
            secrets.token_hex(8), json.loads(text), known.questions + asks, asks, None, held_until
        )
        if self._context.reports:
            await self._context.reports.save(self.run, known.revision, new, question)
        self.checkpoint = new

    async def _shown(self, question: str) -> str:
        text = await self._context.secrets.mask(self.run, storable(question))
        text = text if len(text) <= MAX_QUESTION_CHARS else f"{text[:MAX_QUESTION_CHARS]}…"
        if self._context.reports is None:
            raise LaunchRefused(f"It asks a question, which needs a conversation: {text}", "question_asked")
        if self.run.is_compensation:
            raise LaunchRefused(
                f"It asks a question, which an undoing cannot wait for: {text}", "question_asked"
            )
        if self.checkpoint.questions >= MAX_QUESTIONS:
            raise LaunchRefused(f"A run may ask at most {MAX_QUESTIONS} questions.", "too_many_questions")
        return text
