"""Schedules."""

import sqlalchemy as sa
from alembic import op

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    conversation = sa.ForeignKey("conversations.id", ondelete="CASCADE")
    op.create_table(
        "schedules",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("conversation_id", sa.Text(), conversation, nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("person", sa.Text()),
        sa.Column("caller", sa.Text(), nullable=False),
        sa.Column("cron", sa.Text(), nullable=False),
        sa.Column("time_zone", sa.Text(), nullable=False),
        sa.Column("request", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text()),
        sa.Column("route", sa.Text()),
        sa.Column("saga_id", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("next_at", sa.Double(), nullable=False),
        sa.Column("last_turn_id", sa.Text()),
        sa.Column("firings", sa.Integer(), nullable=False),
        sa.Column("skipped", sa.Text()),
        sa.Column("skipped_since", sa.Double()),
    )
    op.create_index("schedules_by_conversation", "schedules", ["conversation_id", "next_at"])
    op.create_index("schedules_by_next_at", "schedules", ["next_at"])
    op.create_index("schedules_of_person", "schedules", ["person", "created_at"])
