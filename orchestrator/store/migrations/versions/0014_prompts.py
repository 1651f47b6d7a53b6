"""What the records of prompts refer to."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "prompt_parts",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("conversation_id", sa.Text(), _conversation()),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("written_at", sa.Double(), nullable=False),
    )
    op.create_index("prompt_parts_by_conversation", "prompt_parts", ["conversation_id"])
    op.create_table(
        "forgotten_messages",
        sa.Column("conversation_id", sa.Text(), _conversation(), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("turn_number", sa.Integer(), primary_key=True),
        sa.Column("body", sa.Text(), nullable=False),
    )


def _conversation() -> sa.ForeignKey:
    return sa.ForeignKey("conversations.id", ondelete="CASCADE")
