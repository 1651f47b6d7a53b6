"""What an approver is shown beside a call: the message that led to it, its decision, and how it then ended.

Their role lets them decide the call, and not read the conversation. So they get this much and no more.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from sqlalchemy import Connection

from engines.loop import saga
from engines.loop.inputs import Resumption, UserMessage
from engines.loop.launching import id_after_relink
from engines.loop.runs import Run
from engines.loop.values import Caller, Message, Outcome
from engines.loop.waits import Closing
from orchestrator.conversations.calls import calls_of
from orchestrator.store import decisions, histories, runs, sagas
from orchestrator.store.database import Database
from orchestrator.store.decisions import ClosedApproval
from orchestrator.store.waits import StoredWait

MAX_SHOWN_CHARS = 10_000

CallState = Literal[
    "running", "held", "waiting", "succeeded", "undone", "failed", "unknown", "not_run", "handed_over"
]


@dataclass(frozen=True, slots=True)
class Request:
    """The message that began a call's saga, and those that steered it."""

    text: str
    attachments: int


@dataclass(frozen=True, slots=True)
class PastDecision:
    closed: ClosedApproval
    state: CallState
    failure: Outcome | None = None
    """How the call failed. Its text may hold the requester's data, so it is not for every approver."""
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Review:
    stored: StoredWait
    request: Request | None
    decision: PastDecision | None


@dataclass(frozen=True)
class Reviews:
    _database: Database

    async def of(self, approvals: Sequence[StoredWait]) -> list[Review]:
        """The reviews of approvals that the viewer has been found to have the right to decide."""

        def read(connection: Connection) -> list[Review]:
            by_turn = {each.turn_id: each for each in approvals}
            requests = {key: _request(connection, each) for key, each in by_turn.items()}
            closed = decisions.closed(
                connection, [each.wait.id for each in approvals if each.status != "open"]
            )
            decided = {each.wait.id: _with_reason(connection, _decision(connection, each)) for each in closed}
            return [Review(each, requests[each.turn_id], decided.get(each.wait.id)) for each in approvals]

        return await self._database.read(read) if approvals else []

    async def past(self, caller: Caller, after: str, limit: int) -> list[PastDecision]:
        """The decisions that the caller made or could have made, newest first. `after` is a wait's id."""

        def read(connection: Connection) -> list[PastDecision]:
            found = decisions.closed_for(connection, caller, after, limit)
            return [_decision(connection, each) for each in found]

        return await self._database.read(read)


def _request(connection: Connection, stored: StoredWait) -> Request | None:
    inputs = decisions.input_of(connection, stored.saga_id), *decisions.steering_up_to(connection, stored)
    if not (said := [each.content for each in inputs if isinstance(each, UserMessage) and each.content]):
        return None
    # Each has its share, since the last may be the one that asked for the call.
    texts, share = (Message("user", each).text for each in said), MAX_SHOWN_CHARS // len(said)
    parts = [part for each in said if isinstance(each, list) for part in each]
    return Request(
        "\n\n".join(text if len(text) <= share else f"{text[:share]}…" for text in texts),
        sum(part.get("type") != "text" for part in parts),
    )


def _with_reason(connection: Connection, past: PastDecision) -> PastDecision:
    given = decisions.input_of(connection, past.closed.resumed_by)
    return replace(past, reason=given.resolutions[0].text) if isinstance(given, Resumption) else past


def _decision(connection: Connection, closed: ClosedApproval) -> PastDecision:
    if closed.status != Closing.APPROVED:
        return PastDecision(closed, "not_run")
    if not closed.wait.digest:
        return PastDecision(closed, "handed_over")
    if (run := _last_run(connection, closed.wait.task_id)) is None:
        return _without_run(connection, closed)
    if run.outcome is None:
        return PastDecision(closed, "running")
    if not run.outcome.ok:
        return _failed(closed, run.outcome)
    undoing = runs.get(connection, saga.undo_id_of(run)) if run.compensated_by else None
    return PastDecision(
        closed, "undone" if undoing and undoing.outcome and undoing.outcome.ok else "succeeded"
    )


def _failed(closed: ClosedApproval, failure: Outcome) -> PastDecision:
    if failure == saga.NOT_RUN:
        return PastDecision(closed, "not_run")
    return PastDecision(closed, "unknown" if saga.may_have_taken_effect(failure) else "failed", failure)


def _last_run(connection: Connection, run_id: str) -> Run | None:
    """The call's run or, if that failed on a credential, the one that took its place."""
    run = runs.get(connection, run_id)
    has_failed = run and run.outcome and not run.outcome.ok
    return (_last_run(connection, id_after_relink(run_id)) if has_failed else None) or run


def _without_run(connection: Connection, closed: ClosedApproval) -> PastDecision:
    """The call is yet to be launched, or the gate refused it, or it went to a sub-agent."""
    if (whole := sagas.of_turn(connection, closed.resumed_by or "")) is None:
        return PastDecision(closed, "not_run")
    numbers = [turn.number for turn in whole.turns]
    since = numbers[[turn.id for turn in whole.turns].index(closed.resumed_by or "") :]
    calls = [
        call for each in histories.read(connection, closed.conversation_id, since) for call in calls_of(each)
    ]
    ours = [call for call in calls if call.id == closed.wait.task_id]
    if ours and (outcome := ours[-1].outcome):
        return PastDecision(closed, "succeeded") if outcome.ok else _failed(closed, outcome)
    if whole.status == "working":
        return PastDecision(closed, "held" if closed.is_held else "running")
    return PastDecision(closed, "waiting" if whole.status == "waiting" else "not_run")
