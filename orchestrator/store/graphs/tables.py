"""The tables of users' graphs. A change here needs a migration."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, LargeBinary, Table, Text

from orchestrator.store.tables import conversation_key, metadata

# A log of checkpoints, and of the writes that tasks made after each. Saving only appends, so a repeat is
# harmless, and `position` orders a thread whatever the workers' clocks say.
checkpoints = Table(
    "graph_checkpoints",
    metadata,
    Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    conversation_key(),
    Column("agent", Text, nullable=False),
    # LangGraph's own thread id. It is ours, unless the graph gave an inner graph another.
    Column("thread_id", Text, nullable=False),
    Column("namespace", Text, nullable=False),
    Column("checkpoint_id", Text, nullable=False),
    # These four are a checkpoint's.
    Column("parent_id", Text),
    Column("details", LargeBinary),
    # The names of the channels whose values it holds, and of those that are rebuilt from its ancestors.
    Column("held", Text),
    Column("replayed", Text),
    # These four are a write's.
    Column("task_id", Text),
    Column("task_path", Text),
    Column("number", Integer),
    Column("channel", Text),
    # The checkpoint, or the value that was written. Null in a checkpoint that is kept only as a link.
    # It is last, since SQLite reads through a large value to reach the columns after it.
    Column("body", LargeBinary),
    Index("graph_checkpoints_in_order", "conversation_id", "agent", "position"),
    sqlite_autoincrement=True,
)

items = Table(
    "graph_items",
    metadata,
    # Digests, of the subject and sender and of the namespace and key, so that no name is too long to index.
    Column("owner", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("subject", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    # These three are JSON.
    Column("namespace", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("value", Text, nullable=False),
    Index("graph_items_by_subject", "subject"),
)
