"""The runs whose work in another system is to be called off, and a subject's conversations by activity."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.add_column("runs", sa.Column("dropped_at", sa.Double()))
    dropped = sa.text("dropped_at IS NOT NULL")
    op.create_index("runs_dropped", "runs", ["dropped_at"], sqlite_where=dropped, postgresql_where=dropped)
    op.create_index("conversations_by_activity", "conversations", ["subject", "updated_at"])
