"""PostgreSQL's index: GIN, over a `tsvector` that is made from each entry's words with no parser."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, select, text

from orchestrator.store.search.tables import entries
from orchestrator.store.search.words import Term

# The left side is the expression of the index.
_MATCHES = text("array_to_tsvector(string_to_array(btrim(words), ' ')) @@ CAST(:terms AS tsquery)")
# A scan of the table, or a bitmap that is short of memory, would work out that expression for each row.
_BY_THE_INDEX = "SET LOCAL enable_seqscan = off; SET LOCAL work_mem = '32MB'"


def add(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    """Do nothing: the index follows its table."""


def matching(
    connection: Connection,
    terms: Sequence[Term],
    before: int,
    conditions: Sequence[ColumnElement[bool]],
    limit: int,
) -> Sequence[tuple[int, str]]:
    query = " & ".join(f"'{term.word}'{':*' * term.is_prefix}" for term in terms)
    # With `+ 0`, the planner cannot choose to walk the ids, which for a rare word would read every entry.
    place = entries.c.id + 0
    found = select(entries.c.id, entries.c.conversation_id).order_by(place.desc())
    found = found.where(_MATCHES.bindparams(terms=query), place < before, *conditions)
    connection.exec_driver_sql(f"BEGIN; {_BY_THE_INDEX}")
    rows = connection.execute(found.limit(limit)).all()
    connection.exec_driver_sql("COMMIT")
    return rows


def has_erased_words(connection: Connection) -> bool:
    return False


def purge(connection: Connection) -> bool:
    """Do nothing: an entry's place in the index goes with the row, and vacuum reclaims it."""
    return False
