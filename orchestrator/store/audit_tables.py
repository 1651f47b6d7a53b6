"""The audit log, and what budgets count. No foreign keys: these rows outlive what they describe."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, Table, Text

from orchestrator.store.tables import metadata

audit = Table(
    "audit",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("at", Double, nullable=False),
    Column("action", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("name", Text),
    Column("subject", Text, nullable=False),
    Column("sender", Text),
    Column("actor", Text),
    Column("actor_sender", Text),
    Column("conversation_id", Text),
    Column("turn_id", Text),
    Column("detail", Text, nullable=False),
    Index("audit_by_time", "at"),
    Index("audit_by_subject", "subject", "id"),
    Index("audit_by_actor", "actor", "id"),
    Index("audit_by_conversation", "conversation_id", "id"),
    # An id is a client's place in the log, so it is never given out twice.
    sqlite_autoincrement=True,
)

usage = Table(
    "token_usage",
    metadata,
    # In UTC, as 2027-01-31.
    Column("day", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    # A subject's day is spread over several rows, so that its turns do not queue for one row's lock.
    # Each model and agent has slots of its own: 0.1.0 writes by this key, so it cannot take more columns.
    Column("slot", Integer, primary_key=True),
    Column("input_tokens", BigInteger, nullable=False),
    Column("output_tokens", BigInteger, nullable=False),
    Column("model", Text, nullable=False, server_default=""),
    Column("agent", Text, nullable=False, server_default=""),
    Column("cached_tokens", BigInteger, nullable=False, server_default="0"),
    Column("cache_write_tokens", BigInteger, nullable=False, server_default="0"),
    Column("reasoning_tokens", BigInteger, nullable=False, server_default="0"),
    # In US dollars. Null if the model has no price.
    Column("cost", Double),
)

request_rates = Table(
    "request_rates",
    metadata,
    Column("pseudonym", Text, primary_key=True),
    # When the subject will have its whole allowance again.
    Column("rested_at", Double, nullable=False),
)
