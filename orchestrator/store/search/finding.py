"""Finds the conversations in which some words were said, by their newest match.

The newest entries in reach are simply read. That answers at once for a common word, and for a subject who
has said little, where a full-text index would have most to discard. The index is asked for the rest.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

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
    in_reach = (
        select(entries.c.id).where(entries.c.id < before, *theirs, *chosen).order_by(entries.c.id.desc())
    )
    edge = connection.scalar(in_reach.offset(NEWEST).limit(1))
    newest = in_reach.add_columns(entries.c.conversation_id).where(entries.c.id > (edge or 0), *_has(terms))

    def sources() -> Iterator[Callable[..., Select[int, str]]]:
        yield newest.where
        if edge is not None:
            asked = [*_most_telling(connection, terms, in_reach), *owner]
            yield partial(index_of(connection).matching, asked, edge + 1, *chosen, *_has(terms))

    seen = set[str]()
    for source in sources():
        is_full = True
        while is_full:
            query = source(entries.c.conversation_id.not_in(sorted(seen))).limit(_HITS_AT_ONCE)
            keys = [row.conversation_id for row in connection.execute(query)]
            is_full = len(keys) == _HITS_AT_ONCE
            seen.update(keys)
            yield from dict.fromkeys(keys)


def _most_telling(connection: Connection, terms: Sequence[Term], in_reach: Select[int]) -> Sequence[Term]:
    """The terms to ask the index for. It reads all of a prefix's matches, and a common one narrows little."""
    if len(terms := terms[:INDEXED_TERMS]) == 1:
        return terms
    sample = entries.c.id.in_(in_reach.limit(_SAMPLE).correlate(None))
    counts = connection.execute(select(*(func.count().filter(each) for each in _has(terms))).where(sample))
    return [term for term, count in zip(terms, counts.one(), strict=True) if count < _SAMPLE / 10] or terms


def _has(terms: Sequence[Term]) -> list[ColumnElement[bool]]:
    return [entries.c.words.like(f"% {term.word}{'' if term.is_prefix else ' '}%") for term in terms]
