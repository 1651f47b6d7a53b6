"""A response's input items, its deletion, and the calls in its stream."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.add_column("responses", sa.Column("inputs", sa.Text()))
    op.add_column("responses", sa.Column("deleted_at", sa.Double()))
    op.add_column("response_pieces", sa.Column("tool_call", sa.Text()))
    conversation = sa.ForeignKey("conversations.id", ondelete="CASCADE")
    op.create_table(
        "response_inputs",
        sa.Column("conversation_id", sa.Text(), conversation, primary_key=True),
        sa.Column("number", sa.Integer(), primary_key=True),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("id", sa.Text()),
        sa.Column("body", sa.Text(), nullable=False),
    )
    op.create_index("response_inputs_by_digest", "response_inputs", ["conversation_id", "digest"])
