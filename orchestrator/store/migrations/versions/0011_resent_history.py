"""The history of a chat whose client has no session id."""

import sqlalchemy as sa
from alembic import op

from orchestrator.store.indexes import add_index

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("turns", sa.Column("history", sa.Text()))
    add_index("turns_by_history", "turns", ["history", "created_at"], "history IS NOT NULL")
    conversation = sa.ForeignKey("conversations.id", ondelete="CASCADE")
    op.create_table(
        "resent_messages",
        sa.Column("conversation_id", sa.Text(), conversation, primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("turn_number", sa.Integer(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
    )
