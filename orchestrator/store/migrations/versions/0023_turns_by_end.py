"""Turns by when they ended, with all that the overview reads of one that succeeded."""

from orchestrator.store.indexes import add_index

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    columns = ["finished_at", "status", "created_at", "taken_over", "read_by"]
    add_index("turns_by_end", "turns", columns, "finished_at IS NOT NULL")
