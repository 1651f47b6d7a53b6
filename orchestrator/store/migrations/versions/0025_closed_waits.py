"""An index for the list of past decisions."""

from orchestrator.store.indexes import add_index

revision = "0025"
down_revision = "0024"


def upgrade() -> None:
    add_index("waits_by_closing", "waits", ["kind", "closed_at", "id"])
