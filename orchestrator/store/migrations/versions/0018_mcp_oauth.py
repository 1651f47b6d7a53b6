"""The OAuth clients that were registered for MCP servers, and the scopes that an account lacks."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.add_column("credentials", sa.Column("wanted_scopes", sa.Text()))
    op.create_table(
        "oauth_clients",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("sealed", sa.Text(), nullable=False),
        sa.Column("leased_until", sa.Double(), nullable=False),
    )
