"""The tables behind pod agents and tool Jobs. `orchestrator.runners.remote.tracked` explains the columns."""

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, Table, Text

from orchestrator.store.tables import metadata

# One row: a random name for this installation, by which the broker tells it from others.
installation = Table(
    "installation",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("name", Text, nullable=False),
)

# No foreign key: a run whose conversation was erased must still be found, and stopped.
remote_runs = Table(
    "remote_runs",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("timeout", BigInteger, nullable=False),
    Column("place", Text),
    Column("callback_key", Text),
    Column("tracked_at", Double, nullable=False),
    Column("launched_at", Double),
    Column("heard_at", Double),
    Column("excused_at", Double),
    Column("asked_seq", BigInteger, nullable=False),
    Column("next_down_seq", BigInteger, nullable=False),
    Column("concluded", Boolean, nullable=False),
    Column("ended", Text),
    Column("stop_at", Double),
    Column("closed_at", Double),
    Index("remote_runs_by_closed_at", "closed_at"),
)

remote_answers = Table(
    "remote_answers",
    metadata,
    Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("seq", BigInteger, primary_key=True),
    Column("is_prompt", Boolean, nullable=False),
    # Kept until the run ends, since its agent may ask again. Release 0.1.0 cleared it on delivery.
    Column("message", Text),
    Column("claimed_until", Double, nullable=False),
)
