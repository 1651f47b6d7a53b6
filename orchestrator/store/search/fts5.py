"""SQLite's index: an FTS5 table that holds only words and ids.

Nothing is deleted from it, since FTS5 would keep the words on disk: an id whose entry is gone matches
nothing. After an erasure, which a trigger notes, a new table is filled in short steps and takes its place.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, column, select, table, text

from orchestrator.store.search.tables import entries
from orchestrator.store.search.words import Term

PURGE_ENTRIES = 1000
_PURGE_CHARS = 512 * 1024

_words = table("search_words", column("rowid"))
_STATE = text("SELECT erased, copied_through FROM search_words_state")
_CREATE = "CREATE VIRTUAL TABLE search_words_next USING fts5(words, content='', detail=none, tokenize=ascii)"


def add(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    # FTS5 writes a new segment whenever an id is below the one before.
    values = sorted((row["id"], row["words"]) for row in rows)
    _insert(connection, "search_words", values)
    if (copied_through := connection.execute(_STATE).one().copied_through) is not None:
        _insert(connection, "search_words_next", [each for each in values if each[0] <= copied_through])


def matching(
    connection: Connection,
    terms: Sequence[Term],
    before: int,
    conditions: Sequence[ColumnElement[bool]],
    limit: int,
) -> Sequence[tuple[int, str]]:
    query = " ".join(f'"{term.word}"{"*" * term.is_prefix}' for term in terms)
    # With `+ 0`, the planner has to begin with the words, and cannot ask FTS5 again for each entry.
    found = select(entries.c.id, entries.c.conversation_id).join(_words, entries.c.id == _words.c.rowid + 0)
    matches = text("search_words MATCH :terms").bindparams(terms=query)
    found = found.where(matches, _words.c.rowid < before, *conditions).order_by(_words.c.rowid.desc())
    return connection.execute(found.limit(limit)).all()


def has_erased_words(connection: Connection) -> bool:
    erased, copied_through = connection.execute(_STATE).one()
    return bool(erased) or copied_through is not None


def purge(connection: Connection) -> bool:
    erased, copied_through = connection.execute(_STATE).one()
    if copied_through is None:
        if not erased:
            return False
        # An erasure from now on may concern an entry that is already copied, and asks for another round.
        connection.execute(text("UPDATE search_words_state SET erased = 0"))
        connection.execute(text(_CREATE))
    values, has_more = _entries_after(connection, copied_through or 0)
    _insert(connection, "search_words_next", values)
    if not has_more:
        connection.execute(text("DROP TABLE search_words"))
        connection.execute(text("ALTER TABLE search_words_next RENAME TO search_words"))
    reached = {"id": values[-1][0] if has_more else None}
    connection.execute(text("UPDATE search_words_state SET copied_through = :id"), reached)
    return has_more


def _entries_after(connection: Connection, key: int) -> tuple[list[tuple[int, str]], bool]:
    values, size = list[tuple[int, str]](), 0
    query = select(entries.c.id, entries.c.words).where(entries.c.id > key).order_by(entries.c.id)
    with connection.execute(query) as rows:
        for row in rows:
            if len(values) == PURGE_ENTRIES or size > _PURGE_CHARS:
                return values, True
            values.append((row.id, row.words))
            size += len(row.words)
    return values, False


def _insert(connection: Connection, name: str, values: list[tuple[int, str]]) -> None:
    if values:
        connection.exec_driver_sql(f"INSERT INTO {name} (rowid, words) VALUES (?, ?)", values)
