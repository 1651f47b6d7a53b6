"""Brings the entries up to date, a batch at a time. Any process may do so, and several may at once.

A conversation is behind while its `indexed_at` differs from its `updated_at`. That is so for all that was
stored before there was an index, and for whatever an earlier release writes. A batch is read, split into
words with no transaction open, and stored only where nobody else has done so meanwhile.
"""

import math
import random
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, delete, func, insert, or_, select, union_all

from orchestrator.store.codec import ENDING, INPUT
from orchestrator.store.journal import AnyRow
from orchestrator.store.queue import SET_CONVERSATION
from orchestrator.store.search import fts5
from orchestrator.store.search.native import index_of
from orchestrator.store.search.said import said_in
from orchestrator.store.search.tables import PROVISIONAL, entries
from orchestrator.store.search.words import owner_word, words_in
from orchestrator.store.tables import BEHIND, conversations, turns

BATCH_TURNS = 200
BATCH_CHARS = 256 * 1024
MAX_TURN_CHARS = 200_000
"""Both bound how long a batch keeps its conversations locked."""
ENTRY_CHARS = 50_000
"""A longer text is several entries, each far below the 1 MB that a `tsvector` can hold."""
_OVERLAP_CHARS = 200
RANDOM_BITS = 20
PARTLY_INDEXED = -1
"""An `indexed_at` that is behind. Unlike 0, it says that the index may hold words of the conversation."""
WEB = "web-"
"""The start of the session id of a conversation that began on the pages."""

_SEEN = conversations.c["id", "indexed_at", "indexed_through", "title"]
_BEHIND = (
    select(*_SEEN, *conversations.c["subject", "session_id", "one_off", "last_number", "updated_at"])
    .where(BEHIND)
    .order_by(conversations.c.updated_at.desc())
    .limit(BATCH_TURNS)
)
_SIZES = select(
    *turns.c["conversation_id", "number", "id"],
    func.coalesce(turns.c.size, func.length(turns.c.input)) + func.coalesce(func.length(turns.c.ending), 0),
)
_TURNS = select(*turns.c["id", "conversation_id", "number", "input", "ending", "read_by", "created_at"])


@dataclass(slots=True)
class Update:
    """What a batch does for one conversation."""

    conversation: AnyRow
    through: int
    is_whole: bool = False
    turns: list[AnyRow] = field(default_factory=list)
    entries: list[dict[str, Any]] = field(default_factory=list)

    @property
    def indexed_at(self) -> float:
        """It differs after every batch, by which another process sees that its own batch is stale."""
        seen = self.conversation
        return float(seen.updated_at if self.is_whole else min(seen.indexed_at, 0) + PARTLY_INDEXED)


def next_batch(connection: Connection, subject: str | None) -> tuple[list[Update], bool]:
    """Some of what a subject or anyone has that is behind, the latest first, and whether there is more."""
    # With the `||`, the planner goes through those that are behind, and not through all of the subject's.
    query = _BEHIND if subject is None else _BEHIND.where(conversations.c.subject + "" == subject)
    behind, room, batch = connection.execute(query).all(), BATCH_TURNS, dict[str, Update]()
    for row in behind:
        if room > 0:
            batch[row.id] = Update(row, row.indexed_through)
            room -= max(row.last_number - row.indexed_through, 1)
    if not batch:
        return [], False
    for row in connection.execute(_TURNS.where(turns.c.id.in_(_choose_turns(connection, batch)))):
        batch[row.conversation_id].turns.append(row)
    return [*batch.values()], room <= 0 or not all(each.is_whole for each in batch.values())


def _choose_turns(connection: Connection, batch: dict[str, Update]) -> list[str]:
    """The turns that are new or have since ended, as far as a batch has room. Notes how far each one gets."""
    through = conversations.c.indexed_through
    new = _SIZES.join(conversations).where(
        conversations.c.id.in_(batch), turns.c.number.between(through + 1, through + BATCH_TURNS)
    )
    unfinished = select(entries.c.turn_id).where(entries.c.conversation_id.in_(batch), PROVISIONAL)
    ended = _SIZES.where(turns.c.id.in_(unfinished), turns.c.ending.is_not(None))
    waiting = defaultdict[str, list[tuple[int, str, int]]](list)
    for key, number, turn_id, size in connection.execute(union_all(new, ended)):
        waiting[key].append((number, turn_id, size))
    chosen, room = [], BATCH_CHARS
    for key, update in batch.items():
        seen = update.conversation
        end = seen.indexed_through + BATCH_TURNS
        for number, turn_id, size in sorted(waiting[key]):
            if room <= 0:
                break
            chosen.append(turn_id)
            update.through, room = max(update.through, min(number, end)), room - size
        else:  # The numbers may have gaps.
            update.through = max(update.through, min(seen.last_number, end))
            update.is_whole = update.through >= seen.last_number
    return chosen


def split(batch: list[Update]) -> None:
    """Make the batch's entries. This is most of the work, and needs no connection."""
    for update in batch:
        conversation = update.conversation
        if conversation.title:
            title = {"turn_id": None, "turn_number": 0, "provisional": True}
            update.entries += _entries(conversation, conversation.title, conversation.updated_at, title)
        for row in update.turns:
            # The ending of a steering message is a copy of that of the turn which read it.
            ending = ENDING.read(row.ending) if row.ending and not row.read_by else None
            said = said_in(INPUT.read(row.input), ending)
            if row.number == 1 and not (conversation.one_off or conversation.session_id.startswith(WEB)):
                said.append(conversation.session_id)
            # Its entry is the only note that an unfinished turn has to be read again.
            if said or not row.ending:
                turn = {"turn_id": row.id, "turn_number": row.number, "provisional": not row.ending}
                update.entries += _entries(conversation, " · ".join(said), row.created_at, turn)


def _entries(conversation: AnyRow, text: str, at: float, more: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if len(text) > MAX_TURN_CHARS:
        text = f"{text[: MAX_TURN_CHARS // 2]} … {text[-MAX_TURN_CHARS // 2 :]}"
    # PostgreSQL takes no NUL, and a snippet does not render Markdown.
    text = text.replace("\0", " ").replace("**", "").replace("`", "")
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    owner, count = owner_word(conversation.subject), math.ceil(len(text) / ENTRY_CHARS) or 1
    size = math.ceil(len(text) / count)
    for part in (text[each * size : (each + 1) * size + _OVERLAP_CHARS] for each in range(count)):
        words = f" {' '.join([owner, *words_in(part)])} "
        key = int(at * 1000) << RANDOM_BITS
        yield {
            "id": key,
            "conversation_id": conversation.id,
            "owner": owner,
            "words": words,
            "said": part,
        } | more


def store(connection: Connection, batch: list[Update]) -> bool:
    """Store a batch, and say whether all of it was. It waits for no conversation that is locked."""
    locked = select(*_SEEN).where(conversations.c.id.in_([each.conversation.id for each in batch]))
    as_they_are = {*map(tuple, connection.execute(locked.with_for_update(key_share=True, skip_locked=True)))}
    ours = [each for each in batch if tuple(each.conversation[: len(_SEEN)]) in as_they_are]
    if not ours:
        return False
    read_again = entries.c.turn_id.in_([row.id for each in ours for row in each.turns])
    theirs = entries.c.conversation_id.in_([each.conversation.id for each in ours])
    connection.execute(
        delete(entries).where(theirs, PROVISIONAL, or_(read_again, entries.c.turn_number == 0))
    )
    if rows := _with_free_ids(connection, [row for each in ours for row in each.entries]):
        connection.execute(insert(entries), rows)
        index_of(connection).add(connection, rows)
    marks = [
        {"key": each.conversation.id, "indexed_at": each.indexed_at, "indexed_through": each.through}
        for each in ours
    ]
    connection.execute(SET_CONVERSATION, marks)
    return len(ours) == len(batch)


def _with_free_ids(connection: Connection, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Add random bits to each id until it is free. Imported turns may all have one time."""
    placed = dict[int, dict[str, Any]]()
    while rows:
        drawn = [row | {"id": row["id"] + random.getrandbits(RANDOM_BITS)} for row in rows]
        taken = {
            *connection.scalars(select(entries.c.id).where(entries.c.id.in_(row["id"] for row in drawn)))
        }
        rows = [row for row in drawn if row["id"] in taken or placed.setdefault(row["id"], row) is not row]
    return [*placed.values()]


def has_erased_words(connection: Connection) -> bool:
    return index_of(connection).has_erased_words(connection)


def purge(connection: Connection) -> bool:
    return index_of(connection).purge(connection)


def purge_if_quick(connection: Connection) -> None:
    """Rid a small index of erased words in the erasure's own commit. A larger one takes many steps."""
    many = select(entries.c.id).offset(fts5.PURGE_ENTRIES).limit(1)
    if has_erased_words(connection) and connection.scalar(many) is None:
        purge(connection)
