"""The checkpoints of users' graphs, and the items of their store."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    conversation = sa.ForeignKey("conversations.id", ondelete="CASCADE")
    op.create_table(
        "graph_checkpoints",
        sa.Column("position", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("conversation_id", sa.Text(), conversation, nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("thread_id", sa.Text(), nullable=False),
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("checkpoint_id", sa.Text(), nullable=False),
        sa.Column("parent_id", sa.Text()),
        sa.Column("details", sa.LargeBinary()),
        sa.Column("held", sa.Text()),
        sa.Column("replayed", sa.Text()),
        sa.Column("task_id", sa.Text()),
        sa.Column("task_path", sa.Text()),
        sa.Column("number", sa.Integer()),
        sa.Column("channel", sa.Text()),
        sa.Column("body", sa.LargeBinary()),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "graph_checkpoints_in_order", "graph_checkpoints", ["conversation_id", "agent", "position"]
    )
    op.create_table(
        "graph_items",
        sa.Column("owner", sa.Text(), primary_key=True),
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
    )
    op.create_index("graph_items_by_subject", "graph_items", ["subject"])
