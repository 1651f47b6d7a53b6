"""What the records of prompts refer to. The records themselves are in their turns' `progress`."""

from sqlalchemy import Column, Double, ForeignKey, Index, Integer, Table, Text

from orchestrator.store.tables import conversation_key, metadata

prompt_parts = Table(
    "prompt_parts",
    metadata,
    Column("digest", Text, primary_key=True),
    # Null for a part from the catalog, which all conversations share.
    Column("conversation_id", Text, ForeignKey("conversations.id", ondelete="CASCADE")),
    Column("body", Text, nullable=False),
    Column("written_at", Double, nullable=False),
    Index("prompt_parts_by_conversation", "conversation_id"),
)

# The messages that an edit or a refusal took out of the top frame. Earlier prompts had them.
forgotten_messages = Table(
    "forgotten_messages",
    metadata,
    conversation_key(primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("turn_number", Integer, primary_key=True),
    Column("body", Text, nullable=False),
)
