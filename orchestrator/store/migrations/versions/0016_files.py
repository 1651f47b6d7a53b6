"""Files, and their content."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.create_table(
        "file_contents",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("link_key", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
    )
    op.create_index("file_contents_of_subject", "file_contents", ["subject", "size"])
    op.create_table(
        "files",
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("media_type", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double()),
        sa.Column("digest", sa.Text(), sa.ForeignKey("file_contents.digest"), nullable=False),
        sa.Column("conversation_id", sa.Text(), sa.ForeignKey("conversations.id", ondelete="CASCADE")),
    )
    op.create_index("files_by_id", "files", ["id", "conversation_id"])
    op.create_index("files_of_subject", "files", ["subject", "created_at", "id"])
    op.create_index("files_by_digest", "files", ["digest"])
    op.create_index("files_by_conversation", "files", ["conversation_id"])
    op.create_index("files_by_expiry", "files", ["expires_at"])
