"""The Temporal workflows that tools have started."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "workflow_runs",
        sa.Column("run_id", sa.Text(), primary_key=True),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("deadline", sa.Double(), nullable=False),
        sa.Column("check_at", sa.Double(), nullable=False),
        sa.Column("stopped_at", sa.Double()),
    )
    op.create_index("workflow_runs_by_check_at", "workflow_runs", ["check_at"])
