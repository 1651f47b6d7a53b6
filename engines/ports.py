"""What the steps need from the outside. `orchestrator/` implements each."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from typing import Protocol, runtime_checkable

from engines.loop.events import Event, TurnChanged
from engines.loop.gate import GateDecision, GateRequest, Permit
from engines.loop.launching import RunUpdate
from engines.loop.resting import Rest
from engines.loop.runs import AgentRequest, Run, RunState
from engines.loop.schedule_tools import Plans
from engines.loop.tool_selection import ToolQuery, ToolSelection
from engines.loop.turn import Turn, Writes
from engines.loop.values import Outcome, Prompt, Reply, ToolSpec

Listener = Callable[[str], None]


def ignore(text: str) -> None:
    pass


class StoreUnavailable(Exception):
    """The database cannot be reached. Trying again later is right."""


class Superseded(Exception):
    """Another attempt, a cancel or an erasure changed the turn first."""


class Store(Protocol):
    async def begin(self, conversation_id: str, engine: str) -> Turn | Rest:
        """Act on passed deadlines, then give the turn that `engine` is to run, if there is one."""

    async def load(self, turn_id: str, engine: str) -> Turn | None:
        """The turn, if it is running on `engine`."""

    async def commit(self, turn: Turn) -> Rest | None:
        """Store the turn and its writes, or raise `Superseded`. After an ending, say what comes next.

        It also has the turn read the steering messages that it can, which takes back `writes.ending`.
        """

    async def pause(self, turn: Turn, run_ids: list[str]) -> float:
        """Leave the turn alone until one of these runs reports. Gives the seconds until a look anyway."""

    async def updates(self, run_ids: list[str]) -> dict[str, RunUpdate]: ...

    async def record_relaunch(
        self, known: Run, run: Run, gate_request: GateRequest, decision: GateDecision
    ) -> None:
        """Before a relaunch, record the decision, and replace `known` with `run` or raise `Superseded`."""

    async def finish_run(self, run: Run, outcome: Outcome) -> Run:
        """Store the outcome unless there is one, and return the run as stored."""

    async def saga(self, turn: Turn) -> tuple[list[Run], list[str], list[str]]:
        """The saga's runs, the tools of its open waits, and the ids of the schedules that it has made."""

    async def plans(self, turn: Turn) -> Plans: ...


class ToolSelector(Protocol):
    async def select(self, query: ToolQuery) -> ToolSelection:
        """Choose the model's instructions and tools, or raise `ModelError` if it may not be called."""

    async def search(self, query: ToolQuery, text: str) -> tuple[ToolSpec, ...]: ...


class Labels(Protocol):
    """The names that an engine may be shown. A model can call anything, so its own words are left out."""

    def model(self, name: str) -> str: ...

    def is_tool(self, name: str) -> bool: ...


class Gate(Protocol):
    async def check(self, gate_request: GateRequest) -> GateDecision: ...


class Model(Protocol):
    async def reply(self, prompt: Prompt, on_text: Listener, on_reasoning: Listener = ignore) -> Reply:
        """Make one attempt, or raise `ModelError`. The listeners get the text and reasoning in pieces."""


class Launcher(Protocol):
    """A launcher starts runs and finds them again. Cancelling a call only stops the waiting."""

    async def launch(self, permit: Permit, run: Run) -> Outcome | RunState:
        """Start the run unless it exists. Wait for one in this process's care; otherwise say ELSEWHERE."""

    async def attach(self, run: Run) -> Outcome | RunState:
        """Find a run that was claimed earlier, and wait as `launch` does. This never starts anything."""

    async def stop(self, run: Run) -> None: ...

    async def answer(self, run: Run, request: AgentRequest, outcome: Outcome) -> None:
        """Give a pod agent the answer to its question, or the result of its tool call."""

    async def release(self, run: Run) -> None:
        """The outcome is stored, so what the run left behind can go."""


@runtime_checkable
class SuspendingLauncher(Launcher, Protocol):
    """A launcher whose runs can be ASKING."""

    async def suspend(self, run: Run) -> None:
        """The answers that the run waits for will not come soon, so it is to save its work and stop."""


class Bus(Protocol):
    def publish(self, turn_id: str, event: Event) -> None: ...

    def deliver(self, turn_id: str, event: Event) -> None:
        """Give an event to this process's listeners only."""

    def listen(self, turn_id: str, listener: Callable[[Event], None]) -> AbstractAsyncContextManager[None]:
        """Hear a turn's events, from any process. Its end is always heard, sooner or later."""

    def on_cancel(
        self, turn_id: str, listener: Callable[[TurnChanged], None]
    ) -> AbstractContextManager[None]:
        """Hear, sooner or later, that a turn was cancelled, erased or taken over."""


class Observer:
    """An observer feeds logs, metrics and traces. It changes nothing, and raises nothing."""

    def step(self, turn: Turn) -> AbstractContextManager[object]:
        return nullcontext()

    def first_token(self, turn: Turn) -> None:
        pass

    def committed(self, turn: Turn, writes: Writes) -> None:
        pass
