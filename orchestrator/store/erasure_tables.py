"""The erasures that have been ordered, and wait for an undoing to end."""

from sqlalchemy import Column, Double, Table, Text

from orchestrator.store.tables import metadata

erasures = Table(
    "erasures",
    metadata,
    Column("subject", Text, primary_key=True),
    # Empty for the subject as a whole.
    Column("conversation_id", Text, primary_key=True),
    Column("ordered_at", Double, nullable=False),
)
