"""Each subject's name, when each person was last seen with which roles, and turns by when they ended."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    ended, columns = sa.text("finished_at IS NOT NULL"), ["finished_at", "status", "created_at"]
    op.create_index("turns_by_end", "turns", columns, sqlite_where=ended, postgresql_where=ended)
    op.create_table(
        "people",
        sa.Column("subject", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("email", sa.Text(), nullable=False),
        sa.Column("folded", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
    )
    op.create_table(
        "sightings",
        sa.Column("subject", sa.Text(), primary_key=True),
        sa.Column("sender", sa.Text(), primary_key=True),
        sa.Column("token", sa.Text(), primary_key=True),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("roles", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
    )
