"""The tables behind OpenAI's Responses API and its conversations."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Index, Integer, Table, Text

from orchestrator.store.tables import conversation_key, metadata

responses = Table(
    "responses",
    metadata,
    Column("turn_id", Text, ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    Column("body", Text, nullable=False),
    # The numbers of its request's items, in order, as a JSON list of ranges.
    Column("inputs", Text),
    Column("deleted_at", Double),
)

# The items of a conversation's requests. One that a client resends with each request is here once.
response_inputs = Table(
    "response_inputs",
    metadata,
    conversation_key(primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("digest", Text, nullable=False),
    # The id that the client gave it, if any.
    Column("id", Text),
    Column("body", Text, nullable=False),
    Index("response_inputs_by_digest", "conversation_id", "digest"),
)

# The text of a background stream, in the pieces in which every reader gets it.
response_pieces = Table(
    "response_pieces",
    metadata,
    Column("turn_id", Text, ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("text", Text, nullable=False),
    # In place of text, a call that has begun to run or has ended.
    Column("tool_call", Text),
)

item_lists = Table(
    "item_lists",
    metadata,
    conversation_key(primary_key=True),
    Column("labels", Text, nullable=False),
    # The transcript no longer matches the items that the model has read, so it must be rebuilt.
    Column("stale", Boolean, nullable=False),
)

items = Table(
    "items",
    metadata,
    conversation_key(primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("id", Text, nullable=False),
    # Null while the row holds the place for the output of the turn that `id` names.
    Column("body", Text),
    # The model has read the item.
    Column("told", Boolean, nullable=False),
    Index("items_by_id", "conversation_id", "id", unique=True),
)
