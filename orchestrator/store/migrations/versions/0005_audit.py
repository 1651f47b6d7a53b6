"""The audit log, token usage and request rates."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("sender", sa.Text()),
        sa.Column("actor", sa.Text()),
        sa.Column("actor_sender", sa.Text()),
        sa.Column("conversation_id", sa.Text()),
        sa.Column("turn_id", sa.Text()),
        sa.Column("detail", sa.Text(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("audit_by_time", "audit", ["at"])
    op.create_index("audit_by_subject", "audit", ["subject", "id"])
    op.create_index("audit_by_actor", "audit", ["actor", "id"])
    op.create_index("audit_by_conversation", "audit", ["conversation_id", "id"])
    op.create_table(
        "token_usage",
        sa.Column("day", sa.Text(), primary_key=True),
        sa.Column("subject", sa.Text(), primary_key=True),
        sa.Column("slot", sa.Integer(), primary_key=True),
        sa.Column("input_tokens", sa.BigInteger(), nullable=False),
        sa.Column("output_tokens", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "request_rates",
        sa.Column("pseudonym", sa.Text(), primary_key=True),
        sa.Column("rested_at", sa.Double(), nullable=False),
    )
