"""The little that search asks of each database's own full-text index."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from sqlalchemy import ColumnElement, Connection

from orchestrator.store.search import fts5, tsvector
from orchestrator.store.search.words import Term


class WordIndex(Protocol):
    def add(self, connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
        """Take in entries that this transaction has inserted."""

    def matching(
        self,
        connection: Connection,
        terms: Sequence[Term],
        before: int,
        conditions: Sequence[ColumnElement[bool]],
        limit: int,
    ) -> Sequence[tuple[int, str]]:
        """The id and conversation of each entry that has all the terms, newest first."""

    def has_erased_words(self, connection: Connection) -> bool:
        """Whether `purge` has work to do."""

    def purge(self, connection: Connection) -> bool:
        """Take a short step towards holding no erased word, and say whether the round has more steps."""


def index_of(connection: Connection) -> WordIndex:
    return fts5 if connection.dialect.name == "sqlite" else tsvector
