"""Turns by when they ended, with all that the overview reads of one that succeeded."""

import sqlalchemy as sa
from alembic import op

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    ended, columns = sa.text("finished_at IS NOT NULL"), ["finished_at", "status", "created_at", "taken_over"]
    op.create_index("turns_by_end", "turns", columns, sqlite_where=ended, postgresql_where=ended)
