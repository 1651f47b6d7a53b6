"""The core tables. A change here needs a migration. Times are Unix seconds; documents are JSON text."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()
_UNFINISHED = text("finished_at IS NULL")
_FINISHED = text("finished_at IS NOT NULL")
_RESENT = text("history IS NOT NULL")
_DROPPED = text("dropped_at IS NOT NULL")
IN_QUEUE = text("(held_until IS NOT NULL OR awaits_person_since IS NOT NULL)")
"""The conversations that a person holds, or that wait for one."""
BEHIND = text("indexed_at <> updated_at")
"""The conversations that have changed since they were indexed for search."""


def conversation_key(*, primary_key: bool = False) -> Column[str]:
    """The column that names a row's conversation. Erasing the conversation erases the row."""
    key = ForeignKey("conversations.id", ondelete="CASCADE")
    return Column("conversation_id", Text, key, nullable=False, primary_key=primary_key)


conversations = Table(
    "conversations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("subject", Text, nullable=False),
    Column("session_id", Text, nullable=False),
    # The client named no session, so the session id is ours.
    Column("one_off", Boolean, nullable=False),
    Column("status", Text, nullable=False),
    # The engine that gets the next turn. A turn in flight names its own.
    Column("engine", Text, nullable=False),
    Column("active_turn", Text),
    Column("last_number", Integer, nullable=False),
    Column("silence_deadline", Double, nullable=False),
    # When an engine must next have looked at the conversation; the sweep reads it.
    Column("due_at", Double),
    Column("memory", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    # The operator who has taken over, and when that lapses. Both are null while the agent has it.
    Column("held_by", Text),
    Column("held_until", Double),
    # When it was last taken over. This outlasts the hold.
    Column("held_at", Double),
    Column("awaits_person_since", Double),
    # The first turn that has ended during a takeover and is not yet in the transcript.
    Column("unrecorded_from", Integer),
    # The title that its owner gave it.
    Column("title", Text),
    # Its `updated_at`, and the number of its last turn, when it was last indexed for search.
    Column("indexed_at", Double, nullable=False, server_default="0"),
    Column("indexed_through", Integer, nullable=False, server_default="0"),
    Index("conversations_behind", "updated_at", "subject", sqlite_where=BEHIND, postgresql_where=BEHIND),
    Index("conversations_all_by_activity", "updated_at"),
    Index("conversations_all_by_session", "session_id"),
    Index("conversations_in_queue", "id", sqlite_where=IN_QUEUE, postgresql_where=IN_QUEUE),
    # The number of its newest steering message.
    Column("last_steer", Integer),
    Index("conversations_by_session", "subject", "session_id", unique=True),
    Index("conversations_by_due_at", "due_at"),
    Index("conversations_in_order", "created_at", "id"),
    Index("conversations_of_subject", "subject", "created_at", "id"),
    Index("conversations_by_activity", "subject", "updated_at"),
)

turns = Table(
    "turns",
    metadata,
    Column("id", Text, primary_key=True),
    conversation_key(),
    Column("number", Integer, nullable=False),
    Column("saga_id", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("engine", Text),
    Column("caller", Text, nullable=False),
    Column("input", Text, nullable=False),
    Column("progress", Text),
    Column("ending", Text),
    # Random, so that a commit whose answer was lost can recognise its own work.
    Column("revision", BigInteger, nullable=False),
    Column("cancel_requested", Boolean, nullable=False),
    # A chat user has yet to see the reply.
    Column("unseen", Boolean, nullable=False),
    Column("listened", Boolean, nullable=False),
    Column("branched_off", Boolean, nullable=False),
    Column("request_key", Text),
    Column("fingerprint", Text),
    Column("remote_url", Text),
    Column("trace", Text),
    Column("created_at", Double, nullable=False),
    Column("finished_at", Double),
    # Whose limits the turn counts against. A wake-up or a schedule's firing counts against nobody's.
    Column("person", Text),
    # The length of `input`, and of the resent history that it leaves out.
    Column("size", Integer),
    # A digest of all the messages of a request that named no session.
    Column("history", Text),
    # It was running when a person took over, or was said while they held the conversation.
    Column("taken_over", Boolean),
    # A turn that is ahead of it may read the message, and then both end together.
    Column("steers", Boolean),
    Column("read_by", Text),
    Index("turns_by_history", "history", "created_at", sqlite_where=_RESENT, postgresql_where=_RESENT),
    Index("turns_in_flight", "person", "size", sqlite_where=_UNFINISHED, postgresql_where=_UNFINISHED),
    # For the overview. A turn enters it once, in the commit that ends it.
    Index(
        "turns_by_end",
        *("finished_at", "status", "created_at", "taken_over", "read_by"),
        sqlite_where=_FINISHED,
        postgresql_where=_FINISHED,
    ),
    Index("turns_in_order", "conversation_id", "number", unique=True),
    Index("turns_by_status", "conversation_id", "status", "number"),
    Index("turns_unseen", "conversation_id", "unseen"),
    Index("turns_by_request_key", "request_key", unique=True),
    Index("turns_by_fingerprint", "fingerprint", "created_at"),
)

messages = Table(
    "messages",
    metadata,
    conversation_key(primary_key=True),
    Column("frame", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("turn_number", Integer, nullable=False),
    Column("body", Text, nullable=False),
)

# The history as a client with no session id has it. The model reads this in place of the earlier messages.
resent_messages = Table(
    "resent_messages",
    metadata,
    conversation_key(primary_key=True),
    Column("position", Integer, primary_key=True),
    # The turn whose request brought the message.
    Column("turn_number", Integer, nullable=False),
    Column("body", Text, nullable=False),
)

waits = Table(
    "waits",
    metadata,
    Column("id", Text, primary_key=True),
    conversation_key(),
    Column("turn_id", Text, nullable=False),
    Column("saga_id", Text, nullable=False),
    Column("kind", Text, nullable=False),
    # "open", or how it closed.
    Column("status", Text, nullable=False),
    Column("deadline", Double, nullable=False),
    # A JSON copy of those in the body, so that nobody's inbox has to decode everybody's approvals.
    Column("approver_roles", Text),
    Column("body", Text, nullable=False),
    Column("bookmark", Text, nullable=False),
    Column("closed_by", Text),
    Column("resumed_by", Text),
    Column("created_at", Double, nullable=False),
    Column("closed_at", Double),
    Index("waits_by_conversation", "conversation_id", "status"),
    Index("waits_by_kind", "status", "kind"),
    Index("waits_by_closing", "kind", "closed_at", "id"),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    conversation_key(),
    # The latest turn to attend the run.
    Column("turn_id", Text, nullable=False),
    Column("saga_id", Text, nullable=False),
    Column("launcher", Text, nullable=False),
    Column("body", Text, nullable=False),
    Column("outcome", Text),
    # Set while the run has outlived its turn.
    Column("bookmark", Text),
    Column("started_at", Double, nullable=False),
    Column("finished_at", Double),
    # Set from when its wait is dropped until its work in another system has been called off.
    Column("dropped_at", Double),
    Index("runs_dropped", "dropped_at", sqlite_where=_DROPPED, postgresql_where=_DROPPED),
    Index("runs_by_saga", "conversation_id", "saga_id"),
    Index("runs_unfinished", "finished_at", "launcher"),
)

words = Table(
    "words",
    metadata,
    Column("run_id", Text, ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    Column("seq", BigInteger, primary_key=True),
    # "new", "taken" or "answered".
    Column("status", Text, nullable=False),
    Column("body", Text, nullable=False),
    # The answer to a graph's request, which it may need again.
    Column("answer", Text),
)

notifications = Table(
    "notifications",
    metadata,
    Column("id", Text, primary_key=True),
    conversation_key(),
    # Not sent if someone turns out to have listened to this turn.
    Column("unless_listened", Text),
    Column("body", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due_at", Double, nullable=False),
    Index("notifications_by_due_at", "due_at"),
    Index("notifications_by_conversation", "conversation_id"),
)
