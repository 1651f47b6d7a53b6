"""One conversation as a workflow: wait for a nudge or a deadline, take a step, and again.

Open histories replay against this file. Read docs/upgrades.md before changing it.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

from engines.position import Position

STEP = "step"
HEARTBEAT_TIMEOUT = timedelta(seconds=7)
# A step counts its own model attempts, so these retries are only for a lost worker, and never run out.
RETRIES = RetryPolicy(timedelta(seconds=0.1), maximum_interval=timedelta(seconds=1))


@dataclass(frozen=True)
class Start:
    position: Position
    turns_per_run: int
    nudged: bool = False


@dataclass(frozen=True)
class Status:
    state: str
    """`working` in a step, `paused` between two steps of a turn, or `resting` between turns."""
    turn_id: str | None
    wakes_at: str | None
    turns_in_run: int


@workflow.defn(name="conversation")
class ConversationWorkflow:
    @workflow.init
    def __init__(self, start: Start) -> None:
        self._position = start.position
        self._nudged = start.nudged
        self._wakes_at: str | None = None
        self._turns = 0

    @workflow.run
    async def run(self, start: Start) -> None:
        # Nothing is awaited between a look at `_nudged` and leaving, so no signal is left behind.
        while self._nudged or self._position.delay is not None:
            if self._turns >= start.turns_per_run or workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(Start(self._position, start.turns_per_run, self._nudged))
            await self._wait()
            self._nudged = False
            self._position = await workflow.execute_activity(
                STEP,
                self._position,
                result_type=Position,
                start_to_close_timeout=timedelta(days=1),
                heartbeat_timeout=HEARTBEAT_TIMEOUT,
                retry_policy=RETRIES,
            )
            self._turns += self._position.ended_turn

    @workflow.signal
    def nudge(self) -> None:
        """The store has something new. Which turn comes next is its to say, not the signals' order."""
        self._nudged = True

    @workflow.query
    def status(self) -> Status:
        turn_id = self._position.turn_id
        state = "working" if self._wakes_at is None else "paused" if turn_id else "resting"
        return Status(state, turn_id, self._wakes_at, self._turns)

    async def _wait(self) -> None:
        if self._nudged or not self._position.delay:
            return
        delay = timedelta(seconds=self._position.delay)
        self._wakes_at = (workflow.now() + delay).isoformat()
        with suppress(TimeoutError):
            await workflow.wait_condition(lambda: self._nudged, timeout=delay)
        self._wakes_at = None
