"""The Temporal workflows that tools have started. A row stays until its workflow is known to have closed."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from enum import StrEnum

from sqlalchemy import Column, Connection, Double, Index, Table, Text, delete, func, insert, select, update

from engines import clock
from engines.loop.runs import Run
from orchestrator.store import runs
from orchestrator.store.tables import conversations, metadata, turns

# No foreign key: a workflow whose conversation was erased must still be found, and cancelled.
workflow_runs = Table(
    "workflow_runs",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("stage", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("deadline", Double, nullable=False),
    Column("check_at", Double, nullable=False),
    Column("stopped_at", Double),
    Index("workflow_runs_by_check_at", "check_at"),
)
_ROW = workflow_runs.c


class Stage(StrEnum):
    UNSENT = "unsent"
    """The run was stopped before any start was sent, and the row keeps one from being sent."""
    SENT = "sent"
    """A start may have reached Temporal."""
    STARTED = "started"
    TAKEN = "taken"
    """A worker has run some of it."""


@dataclass(frozen=True, slots=True)
class WorkflowRun:
    run_id: str
    stage: str
    created_at: float
    deadline: float
    check_at: float
    stopped_at: float | None = None
    """When the run ended for us. From then on the workflow is only to be cancelled."""


def get(connection: Connection, run_id: str) -> WorkflowRun | None:
    row = connection.execute(select(workflow_runs).where(_ROW.run_id == run_id)).first()
    return WorkflowRun(*row) if row else None


def add(connection: Connection, new: WorkflowRun) -> WorkflowRun | None:
    """Store the row, and give it or the earlier one that wins. A run that is over gets none."""
    if known := get(connection, new.run_id):
        return known
    if runs.finished(connection, [new.run_id]).get(new.run_id, True):
        return None
    connection.execute(insert(workflow_runs), asdict(new))
    return new


def confirm(connection: Connection, sent: WorkflowRun) -> None:
    """Note that the workflow exists. A start that came very late brings its row back, to be cancelled."""
    if get(connection, sent.run_id) is None:
        connection.execute(insert(workflow_runs), asdict(sent))
    unconfirmed = update(workflow_runs).where(_ROW.run_id == sent.run_id, _ROW.stage == Stage.SENT)
    connection.execute(unconfirmed.values(stage=Stage.STARTED))


def mark_taken(connection: Connection, run_id: str) -> None:
    connection.execute(update(workflow_runs).where(_ROW.run_id == run_id).values(stage=Stage.TAKEN))


def stop(connection: Connection, run_id: str) -> None:
    now = clock.now()
    add(connection, WorkflowRun(run_id, Stage.UNSENT, now, now, now))
    going = update(workflow_runs).where(_ROW.run_id == run_id, _ROW.stopped_at.is_(None))
    connection.execute(going.values(stopped_at=now, check_at=now))


def release(connection: Connection, run: Run, session_ttl: float) -> None:
    """Stop the run and renew its conversation, which a long workflow would otherwise leave abandoned."""
    # Not after a wake-up, or an agent could keep itself alive for ever.
    woken = select(turns.c.id).where(turns.c.id == run.saga_id, turns.c.person.is_(None))
    ours = update(conversations).where(conversations.c.id == run.conversation_id, ~woken.exists())
    connection.execute(ours.values(silence_deadline=clock.now() + session_ttl))
    stop(connection, run.id)


def remove(connection: Connection, run_id: str) -> None:
    connection.execute(delete(workflow_runs).where(_ROW.run_id == run_id))


def next_check(connection: Connection) -> float | None:
    """When the first row is due, or None if there are no rows."""
    first: float | None = connection.scalar(select(func.min(_ROW.check_at)))
    return first


def due(connection: Connection, most: int) -> list[WorkflowRun]:
    """The rows that are due, locked. Those that another process is taking are left out."""
    query = select(workflow_runs).where(_ROW.check_at <= clock.now()).order_by(_ROW.check_at).limit(most)
    return [WorkflowRun(*row) for row in connection.execute(query.with_for_update(skip_locked=True))]


def check_at(connection: Connection, run_ids: Collection[str], moment: float) -> None:
    connection.execute(update(workflow_runs).where(_ROW.run_id.in_(run_ids)).values(check_at=moment))
