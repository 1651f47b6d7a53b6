"""Schedules. Each goes with its conversation."""

from sqlalchemy import Column, Double, Index, Integer, Table, Text

from orchestrator.store.tables import conversation_key, metadata

schedules = Table(
    "schedules",
    metadata,
    Column("id", Text, primary_key=True),
    conversation_key(),
    # Its manifest's name, or else whose limit it counts against.
    Column("name", Text),
    Column("person", Text),
    Column("caller", Text, nullable=False),
    Column("cron", Text, nullable=False),
    Column("time_zone", Text, nullable=False),
    Column("request", Text, nullable=False),
    Column("agent", Text),
    Column("route", Text),
    # The saga whose model made it, if one did.
    Column("saga_id", Text),
    Column("created_at", Double, nullable=False),
    Column("next_at", Double, nullable=False),
    # The turn of its last firing, which is also that firing's saga.
    Column("last_turn_id", Text),
    Column("firings", Integer, nullable=False),
    # Why its last time passed without a turn, and since when that has been the reason.
    Column("skipped", Text),
    Column("skipped_since", Double),
    Index("schedules_by_conversation", "conversation_id", "next_at"),
    Index("schedules_by_next_at", "next_at"),
    Index("schedules_of_person", "person", "created_at"),
)

# At most one row: the lease of the catalog whose manifests may change and remove schedules.
leading_catalog = Table(
    "leading_catalog",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("digest", Text, nullable=False),
    Column("renewed_at", Double, nullable=False),
)
