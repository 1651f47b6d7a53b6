"""Pod agents and tool Jobs, and the answers that they are owed."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "installation",
        sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("name", sa.Text(), nullable=False),
    )
    op.create_table(
        "remote_runs",
        sa.Column("run_id", sa.Text(), primary_key=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("timeout", sa.BigInteger(), nullable=False),
        sa.Column("place", sa.Text()),
        sa.Column("callback_key", sa.Text()),
        sa.Column("tracked_at", sa.Double(), nullable=False),
        sa.Column("launched_at", sa.Double()),
        sa.Column("heard_at", sa.Double()),
        sa.Column("excused_at", sa.Double()),
        sa.Column("asked_seq", sa.BigInteger(), nullable=False),
        sa.Column("next_down_seq", sa.BigInteger(), nullable=False),
        sa.Column("concluded", sa.Boolean(), nullable=False),
        sa.Column("ended", sa.Text()),
        sa.Column("stop_at", sa.Double()),
        sa.Column("closed_at", sa.Double()),
    )
    op.create_index("remote_runs_by_closed_at", "remote_runs", ["closed_at"])
    op.create_table(
        "remote_answers",
        sa.Column("run_id", sa.Text(), sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("seq", sa.BigInteger(), primary_key=True),
        sa.Column("is_prompt", sa.Boolean(), nullable=False),
        sa.Column("message", sa.Text()),
        sa.Column("claimed_until", sa.Double(), nullable=False),
    )
