"""An index for the list of past decisions."""

from alembic import op

revision = "0025"
down_revision = "0024"


def upgrade() -> None:
    op.create_index("waits_by_closing", "waits", ["kind", "closed_at", "id"])
