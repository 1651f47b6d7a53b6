"""Who is running each graph's thread, the answers that it was given, and what it did."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("words", sa.Column("answer", sa.Text()))
    conversation = sa.ForeignKey("conversations.id", ondelete="CASCADE")
    op.create_table(
        "graph_threads",
        sa.Column("conversation_id", sa.Text(), conversation, primary_key=True),
        sa.Column("agent", sa.Text(), primary_key=True),
        sa.Column("thread", sa.Text(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text()),
        sa.Column("awaits", sa.Text()),
        sa.Column("progressed", sa.Boolean(), nullable=False),
        sa.Column("settled", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "run_activity",
        sa.Column("run_id", sa.Text(), sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("turn_id", sa.Text()),
        sa.Column("body", sa.Text(), nullable=False),
    )
