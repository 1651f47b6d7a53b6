"""The entries that search reads. The migration also makes each database's own index of their words."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text, text

from orchestrator.store.tables import conversation_key, metadata

NATIVE_PREFIX = "search_words"
"""How the names of those indexes' parts begin. They are in no `Table`, since no copy carries them."""
PROVISIONAL = text("provisional")
"""SQLite uses a partial index only for a condition that is spelled as the index's own."""

entries = Table(
    "search_entries",
    metadata,
    # The turn's time, and then random bits. FTS5 can give its rows in no other order than their ids'.
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    conversation_key(),
    # A word that stands for the subject.
    Column("owner", Text, nullable=False),
    # None for the conversation's title.
    Column("turn_id", Text),
    Column("turn_number", Integer, nullable=False),
    # It is replaced later: a title, or the message of a turn that has yet to end.
    Column("provisional", Boolean, nullable=False),
    # The owner and each distinct word, with a space on both sides of each.
    Column("words", Text, nullable=False),
    Column("said", Text, nullable=False),
    Index("search_entries_of_owner", "owner", "id"),
    Index("search_entries_by_conversation", "conversation_id", "id"),
    Index(
        "search_entries_provisional",
        "conversation_id",
        sqlite_where=PROVISIONAL,
        postgresql_where=PROVISIONAL,
    ),
)
