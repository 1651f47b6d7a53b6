"""OpenAI's responses, their background streams, and the items of its conversations."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table("responses", _key("turn_id", "turns.id"), sa.Column("body", sa.Text(), nullable=False))
    op.create_table(
        "response_pieces",
        _key("turn_id", "turns.id"),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("text", sa.Text(), nullable=False),
    )
    op.create_table(
        "item_lists",
        _key("conversation_id", "conversations.id"),
        sa.Column("labels", sa.Text(), nullable=False),
        sa.Column("stale", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "items",
        _key("conversation_id", "conversations.id"),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("part", sa.Integer(), primary_key=True),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("body", sa.Text()),
        sa.Column("told", sa.Boolean(), nullable=False),
    )
    op.create_index("items_by_id", "items", ["conversation_id", "id"], unique=True)


def _key(name: str, parent: str) -> sa.Column[str]:
    return sa.Column(name, sa.Text(), sa.ForeignKey(parent, ondelete="CASCADE"), primary_key=True)
