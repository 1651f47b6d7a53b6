"""Whom a linked account is proved to belong to, its refresh's back-off, and the sign-in that began a flow."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    # Filling this in takes the encryption key, so `orchestrator.accounts.upgrading` does it.
    op.add_column("credentials", sa.Column("principal", sa.Text()))
    op.create_index("credentials_by_principal", "credentials", ["principal"])
    op.add_column("credentials", sa.Column("failures", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("credentials", sa.Column("retry_at", sa.Double(), nullable=False, server_default="0"))
    op.add_column("link_flows", sa.Column("sign_in", sa.Text()))
