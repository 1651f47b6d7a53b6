"""Usage by model and agent, with cached and reasoning tokens and the cost."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    for name in ("model", "agent"):
        op.add_column("token_usage", sa.Column(name, sa.Text(), nullable=False, server_default=""))
    for name in ("cached_tokens", "cache_write_tokens", "reasoning_tokens"):
        op.add_column("token_usage", sa.Column(name, sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("token_usage", sa.Column("cost", sa.Double()))
