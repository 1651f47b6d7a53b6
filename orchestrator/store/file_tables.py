"""Files. A subject's content is stored once, however many names and conversations it has."""

from sqlalchemy import BigInteger, Column, Double, ForeignKey, Index, LargeBinary, Table, Text

from orchestrator.store.tables import metadata

file_contents = Table(
    "file_contents",
    metadata,
    # It covers the subject, so that two subjects never share a row.
    Column("digest", Text, primary_key=True),
    Column("subject", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    # Random. It signs links to the content.
    Column("link_key", Text, nullable=False),
    Column("content", LargeBinary, nullable=False),
    Index("file_contents_of_subject", "subject", "size"),
)

# A file has a row for its upload, if it was uploaded, and one for each conversation that has it.
files = Table(
    "files",
    metadata,
    Column("key", Text, primary_key=True),
    Column("id", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("media_type", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("purpose", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double),
    Column("digest", Text, ForeignKey("file_contents.digest"), nullable=False),
    Column("conversation_id", Text, ForeignKey("conversations.id", ondelete="CASCADE")),
    Index("files_by_id", "id", "conversation_id"),
    Index("files_of_subject", "subject", "created_at", "id"),
    Index("files_by_digest", "digest"),
    Index("files_by_conversation", "conversation_id"),
    Index("files_by_expiry", "expires_at"),
)
