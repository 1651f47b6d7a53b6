"""Whose cap on unfinished turns a turn counts against, and its size."""

import sqlalchemy as sa
from alembic import op

from orchestrator.store.indexes import add_index

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("turns", sa.Column("person", sa.Text()))
    op.add_column("turns", sa.Column("size", sa.Integer()))
    add_index("turns_in_flight", "turns", ["person", "size"], "finished_at IS NULL")
