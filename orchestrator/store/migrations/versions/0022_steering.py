"""The messages that steer a running turn, and the turn that has read each."""

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    op.add_column("conversations", sa.Column("last_steer", sa.Integer()))
    op.add_column("turns", sa.Column("steers", sa.Boolean()))
    op.add_column("turns", sa.Column("read_by", sa.Text()))
