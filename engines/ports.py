"""What the steps need from the outside. `orchestrator/` implements each."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from engines.loop.events import Event
from engines.loop.runs import Run, Whereabouts, Word
from engines.loop.values import Outcome, Prompt, Reply
from engines.loop.verdicts import Permit


class Model(Protocol):
    async def reply(self, prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
        """Make one attempt, or raise `ModelError`. The pieces given to `on_text` add up to `Reply.text`."""


class Launcher(Protocol):
    """Cancelling any of these coroutines only stops the waiting; `stop` ends a run."""

    async def launch(self, permit: Permit, run: Run) -> Outcome | Whereabouts:
        """Start the run unless it exists. Wait for one in this process's care; otherwise say ELSEWHERE."""

    async def attach(self, run: Run) -> Outcome | Whereabouts:
        """Like `launch`, for a run that was claimed earlier, but never start anything."""

    async def stop(self, run: Run) -> None: ...

    async def answer(self, run: Run, word: Word, outcome: Outcome) -> None:
        """Give a pod agent the answer to its question, or the result of its tool call."""

    async def release(self, run: Run) -> None:
        """The outcome is stored, so what the run left behind can go."""


class Bus(Protocol):
    def publish(self, turn_id: str, event: Event) -> None: ...

    def listen(
        self, turn_id: str, listener: Callable[[Event], None]
    ) -> AbstractAsyncContextManager[None]: ...
