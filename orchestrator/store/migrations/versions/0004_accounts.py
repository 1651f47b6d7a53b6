"""Linked accounts."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "credentials",
        sa.Column("owner", sa.Text(), primary_key=True),
        sa.Column("provider", sa.Text(), primary_key=True),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("sealed", sa.Text(), nullable=False),
        sa.Column("login", sa.Text()),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.Double()),
        sa.Column("leased_until", sa.Double(), nullable=False),
        sa.Column("linked_at", sa.Double(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
    )
    op.create_index("credentials_by_subject", "credentials", ["subject"])
    op.create_table(
        "link_flows",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("sealed", sa.Text(), nullable=False),
        sa.Column("poll_at", sa.Double()),
        sa.Column("expires_at", sa.Double(), nullable=False),
    )
    op.create_index("link_flows_by_owner", "link_flows", ["owner", "provider"])
    op.create_index("link_flows_by_poll_at", "link_flows", ["poll_at"])
    wait = sa.ForeignKey("waits.id", ondelete="CASCADE", deferrable=True, initially="DEFERRED")
    op.create_table(
        "awaited_links",
        sa.Column("wait_id", sa.Text(), wait, primary_key=True),
        sa.Column("provider", sa.Text(), primary_key=True),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("person", sa.Text()),
    )
    op.create_table(
        "run_secrets",
        sa.Column("run_id", sa.Text(), sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("sealed", sa.Text(), nullable=False),
    )
