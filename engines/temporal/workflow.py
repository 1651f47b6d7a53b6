"""One conversation as a workflow: wait for a nudge or a deadline, run a step as an activity, and again.

Open histories replay against this file. Read docs/upgrades.md before changing it.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy, SearchAttributeKey
from temporalio.exceptions import ActivityError, ApplicationError

from engines.position import Position

BEGIN = "begin"
UNNAMED_STEP = "step"
"""The one activity of release 0.1.0, which its open histories name."""
HEARTBEAT_TIMEOUT = timedelta(seconds=7)
# A step counts its own model attempts, so these retries are only for a lost worker, and never run out.
RETRIES = RetryPolicy(timedelta(seconds=0.1), maximum_interval=timedelta(seconds=1))
LONG_HISTORY = 200
"""The events after which a run ends. A starved worker must still replay one within a task's time-out."""

STATE = SearchAttributeKey.for_keyword("AgentState")
WAITING_FOR = SearchAttributeKey.for_keyword_list("AgentWaitingFor")
AGENT = SearchAttributeKey.for_keyword("AgentName")


@dataclass(frozen=True)
class Start:
    position: Position
    turns_per_run: int
    nudged: bool = False
    searchable: bool = False


@dataclass(frozen=True)
class Begun:
    position: Position
    searchable: bool = False
    """Whether to set search attributes. The setting comes by way of history, so that it can change."""
    busy: bool = False
    """Whether the worker had no room for a step, and so left the turn in the queue."""


@dataclass(frozen=True)
class Status:
    state: str
    """`working` in a step, `paused` between two steps of a turn, `resting` between turns, or `closed`."""
    turn_id: str | None
    wakes_at: str | None
    turns_in_run: int
    step: str | None = None
    waiting_for: dict[str, str | None] = field(default_factory=dict)
    """What the conversation waits for, each with its deadline if it has one."""

    def __str__(self) -> str:
        if waits := [f"{what} until {until}" if until else what for what, until in self.waiting_for.items()]:
            return f"Waiting for {'; '.join(waits)}"
        return f"Running {self.step}" if self.step else self.state


@workflow.defn(name="conversation")
class ConversationWorkflow:
    @workflow.init
    def __init__(self, start: Start) -> None:
        self._position = start.position
        self._nudged = start.nudged
        self._state = "working"
        self._wakes_at: str | None = None
        self._turns = 0
        self._agent = start.position.agent
        self._searchable = start.searchable
        self._indexed: object = None

    @workflow.run
    async def run(self, start: Start) -> None:
        unnamed = 0
        # Nothing is awaited between a look at `_nudged` and leaving, so no signal is left behind.
        while self._nudged or self._position.delay is not None:
            if self._turns >= start.turns_per_run or workflow.info().is_continue_as_new_suggested():
                self._continue_as_new(start, self._nudged)
            await self._wait()
            waited = self._position.delay or not self._position.turn_id
            # A nudge in a back-off is seldom the time for the model, so it is checked first.
            check = self._nudged and "model_retry" in self._position.waiting_for
            self._nudged = False
            # An id for each old step, so that a run of 0.1.0 changes over as soon as it is past its history.
            if not workflow.patched(f"named-steps-{unnamed}"):
                unnamed += 1
                self._position = await self._activity(UNNAMED_STEP)
            elif waited and workflow.info().get_current_history_length() > LONG_HISTORY:
                # After the wait and not before, so that a resting workflow still shows its last turns.
                self._continue_as_new(start, nudged=True)
            elif self._position.step and not check:
                self._show("working")
                self._position = await self._activity(self._position.step)
            else:
                await self._begin()
            self._turns += self._position.ended_turn
            if self._position.turn_id or self._position.ended_turn:
                self._agent = self._position.agent
        self._show("closed")

    @workflow.signal
    def nudge(self) -> None:
        """The store has something new. Which turn comes next is its to say, not the signals' order."""
        self._nudged = True

    @workflow.query
    def status(self) -> Status:
        position, working = self._position, self._state == "working"
        waits = {} if working else {what: _iso(until) for what, until in position.waiting_for.items()}
        return Status(self._state, position.turn_id, self._wakes_at, self._turns, self._summary(), waits)

    def _continue_as_new(self, start: Start, nudged: bool) -> None:
        workflow.continue_as_new(Start(self._position, start.turns_per_run, nudged, self._searchable))

    async def _begin(self) -> None:
        key = self._position.conversation_id
        # A local activity costs no round trip, and lets the first step be scheduled under its true name.
        begun = await workflow.execute_local_activity(
            BEGIN, key, result_type=Begun, start_to_close_timeout=timedelta(minutes=2), retry_policy=RETRIES
        )
        if begun.busy:
            begun = await workflow.execute_activity(
                BEGIN, key, result_type=Begun, start_to_close_timeout=HEARTBEAT_TIMEOUT, retry_policy=RETRIES
            )
        self._position, self._searchable = begun.position, begun.searchable

    async def _activity(self, name: str) -> Position:
        try:
            position: Position = await workflow.execute_activity(
                name,
                self._position,
                result_type=Position,
                summary=self._summary(),
                start_to_close_timeout=timedelta(days=1),
                heartbeat_timeout=HEARTBEAT_TIMEOUT,
                retry_policy=RETRIES,
            )
        except ActivityError as error:
            if not (isinstance(error.cause, ApplicationError) and error.cause.details):
                raise
            # The loop has already decided what follows a failure.
            known = Position.__dataclass_fields__
            return Position(**{key: value for key, value in error.cause.details[0].items() if key in known})
        return position

    async def _wait(self) -> None:
        if self._nudged or not self._position.delay:
            return
        delay = timedelta(seconds=self._position.delay)
        self._wakes_at = (workflow.now() + delay).isoformat()
        self._show("paused" if self._position.turn_id else "resting")
        with suppress(TimeoutError):
            summary = ", ".join(self._position.waiting_for) or None
            await workflow.wait_condition(lambda: self._nudged, timeout=delay, timeout_summary=summary)
        self._state, self._wakes_at = "working", None

    def _summary(self) -> str | None:
        return ": ".join(filter(None, (self._position.step, self._position.label))) or None

    def _show(self, state: str) -> None:
        self._state = state
        status = self.status()
        workflow.set_current_details(str(status))
        indexed = state, [*status.waiting_for], self._agent or "orchestrator"
        if self._searchable and indexed != self._indexed:
            self._indexed = indexed
            workflow.upsert_search_attributes(
                [STATE.value_set(state), WAITING_FOR.value_set(indexed[1]), AGENT.value_set(indexed[2])]
            )


def _iso(moment: float | None) -> str | None:
    return None if moment is None else datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")
