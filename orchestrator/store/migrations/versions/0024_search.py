"""Titles, the order of activity, and an empty full-text index, which the service fills as it runs."""

import sqlalchemy as sa
from alembic import op

from orchestrator.store.indexes import add_index

revision = "0024"
down_revision = "0023"

SQLITE = (
    "CREATE VIRTUAL TABLE search_words USING fts5(words, content='', detail=none, tokenize=ascii)",
    "CREATE TABLE search_words_state (erased INTEGER NOT NULL, copied_through INTEGER)",
    "INSERT INTO search_words_state VALUES (0, NULL)",
    # A trigger, so that an earlier release's erasures are noted too.
    """CREATE TRIGGER search_words_erased AFTER DELETE ON conversations WHEN old.indexed_at <> 0
    BEGIN UPDATE search_words_state SET erased = 1; END""",
)
# Every search reads the whole pending list, which by default grows to 4 MB.
POSTGRESQL = (
    """CREATE INDEX search_words ON search_entries
    USING gin (array_to_tsvector(string_to_array(btrim(words), ' '))) WITH (gin_pending_list_limit = 512)""",
)


def upgrade() -> None:
    op.add_column("conversations", sa.Column("title", sa.Text()))
    op.add_column("conversations", sa.Column("indexed_at", sa.Double(), nullable=False, server_default="0"))
    op.add_column(
        "conversations", sa.Column("indexed_through", sa.Integer(), nullable=False, server_default="0")
    )
    add_index("conversations_all_by_activity", "conversations", ["updated_at"])
    add_index("conversations_all_by_session", "conversations", ["session_id"])
    add_index("conversations_behind", "conversations", ["updated_at", "subject"], "indexed_at <> updated_at")
    conversation = sa.ForeignKey("conversations.id", ondelete="CASCADE")
    op.create_table(
        "search_entries",
        sa.Column(
            "id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True, autoincrement=False
        ),
        sa.Column("conversation_id", sa.Text(), conversation, nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("turn_id", sa.Text()),
        sa.Column("turn_number", sa.Integer(), nullable=False),
        sa.Column("provisional", sa.Boolean(), nullable=False),
        sa.Column("words", sa.Text(), nullable=False),
        sa.Column("said", sa.Text(), nullable=False),
    )
    op.create_index("search_entries_of_owner", "search_entries", ["owner", "id"])
    op.create_index("search_entries_by_conversation", "search_entries", ["conversation_id", "id"])
    add_index("search_entries_provisional", "search_entries", ["conversation_id"], "provisional")
    for statement in SQLITE if op.get_bind().dialect.name == "sqlite" else POSTGRESQL:
        op.execute(statement)
