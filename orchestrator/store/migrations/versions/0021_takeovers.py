"""The person who holds a conversation, and the conversations that wait for one."""

import sqlalchemy as sa
from alembic import op

from orchestrator.store.indexes import add_index

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.add_column("conversations", sa.Column("held_by", sa.Text()))
    for name in ("held_until", "held_at", "awaits_person_since"):
        op.add_column("conversations", sa.Column(name, sa.Double()))
    op.add_column("conversations", sa.Column("unrecorded_from", sa.Integer()))
    op.add_column("turns", sa.Column("taken_over", sa.Boolean()))
    queued = "(held_until IS NOT NULL OR awaits_person_since IS NOT NULL)"
    add_index("conversations_in_queue", "conversations", ["id"], queued)
