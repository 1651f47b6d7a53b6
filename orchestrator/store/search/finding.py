"""Finds the conversations in which some words were said, by their newest match.

The newest entries in reach are simply read, for as long as many of them match. That answers at once for a
common word, and for a subject who has said little, where a full-text index would have most to discard. The
index leads across the stretches in which few match.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, CompoundSelect, Connection, Select, func, select

from orchestrator.store.search.indexing import RANDOM_BITS
from orchestrator.store.search.native import index_of
from orchestrator.store.search.tables import entries
from orchestrator.store.search.words import Term, owner_word

NEWEST = 2000
INDEXED_TERMS = 8
"""The most terms, the longest, that the index is asked for. What it finds is checked for them all."""
NO_BOUND = 2**63 - 1
_HITS_AT_ONCE = 300
_SAMPLE = 100
_COMMON = 0.1
"""The share of entries from which reading on costs less than asking the index."""


@dataclass(frozen=True, slots=True)
class Hit:
    id: int
    turn_id: str | None
    """The turn, or None for the title."""
    turn_number: int
    said: str

    @property
    def at(self) -> float:
        return (self.id >> RANDOM_BITS) / 1000


def hits_in(
    connection: Connection, conversation_id: str, terms: Sequence[Term], before: int, limit: int
) -> list[Hit]:
    """A conversation's matches, newest first."""
    query = select(*entries.c["id", "turn_id", "turn_number", "said"]).order_by(entries.c.id.desc())
    query = query.where(entries.c.conversation_id == conversation_id, entries.c.id < before, *_has(terms))
    return [Hit(*row) for row in connection.execute(query.limit(limit))]


def conversations_with(
    connection: Connection,
    terms: Sequence[Term],
    subject: str | None,
    among: CompoundSelect[str] | None,
    before: int,
    hits_each: int,
) -> Iterator[tuple[str, list[Hit]]]:
    """Each conversation whose newest match is below `before`, with its newest matches. Take few of them."""
    for key in _candidates(connection, terms, subject, among, before):
        hits = hits_in(connection, key, terms, NO_BOUND, hits_each)
        if hits and hits[0].id < before:  # Or an earlier page has shown it.
            yield key, hits


def _candidates(
    connection: Connection,
    terms: Sequence[Term],
    subject: str | None,
    among: CompoundSelect[str] | None,
    before: int,
) -> Iterator[str]:
    owner = [] if subject is None else [Term(owner_word(subject))]
    theirs = [entries.c.owner == each.word for each in owner]
    chosen = [] if among is None else [entries.c.conversation_id.in_(among)]
    seen = set[str]()

    def unseen(keys: Iterable[str]) -> list[str]:
        new = [key for key in dict.fromkeys(keys) if key not in seen]
        seen.update(new)
        return new

    while True:
        in_reach = select(entries.c.id).where(entries.c.id < before, *theirs, *chosen)
        in_reach = in_reach.order_by(entries.c.id.desc())
        edge = connection.scalar(in_reach.offset(NEWEST).limit(1))
        newest = in_reach.with_only_columns(entries.c.conversation_id).where(entries.c.id > (edge or 0))
        yield from unseen(keys := connection.scalars(newest.where(*_has(terms))).all())
        if edge is None:
            return
        before = edge + 1
        if len(keys) <= NEWEST * _COMMON:
            asked = [*_most_telling(connection, terms, in_reach), *owner]
            conditions = [entries.c.conversation_id.not_in(sorted(seen)), *chosen, *_has(terms)]
            rows = index_of(connection).matching(connection, asked, before, conditions, _HITS_AT_ONCE)
            yield from unseen(key for _, key in rows)
            if len(rows) < _HITS_AT_ONCE:
                return
            before = rows[-1][0]


def _most_telling(connection: Connection, terms: Sequence[Term], in_reach: Select[int]) -> Sequence[Term]:
    """The terms to ask the index for. It reads all of a prefix's matches, and a common one narrows little."""
    if len(terms := terms[:INDEXED_TERMS]) == 1:
        return terms
    sample = entries.c.id.in_(in_reach.limit(_SAMPLE).correlate(None))
    counts = connection.execute(select(*(func.count().filter(each) for each in _has(terms))).where(sample))
    rare = [term for term, count in zip(terms, counts.one(), strict=True) if count < _SAMPLE * _COMMON]
    return rare or terms


def _has(terms: Sequence[Term]) -> list[ColumnElement[bool]]:
    return [entries.c.words.like(f"% {term.word}{'' if term.is_prefix else ' '}%") for term in terms]
