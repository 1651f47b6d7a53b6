"""The runs whose work in another system is to be called off, and a subject's conversations by activity."""

import sqlalchemy as sa
from alembic import op

from orchestrator.store.indexes import add_index

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.add_column("runs", sa.Column("dropped_at", sa.Double()))
    add_index("runs_dropped", "runs", ["dropped_at"], "dropped_at IS NOT NULL")
    add_index("conversations_by_activity", "conversations", ["subject", "updated_at"])
