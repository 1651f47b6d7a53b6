"""The lists of conversations: finding one, renaming it and deleting it."""

import asyncio
import math
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from engines.loop.values import Caller
from orchestrator.conversations.indexer import Indexer
from orchestrator.conversations.service import Conversations
from orchestrator.errors import RequestError
from orchestrator.store import audit, erasure_previews, listings, schedules, titles
from orchestrator.store.cancel_previews import CancelPreview
from orchestrator.store.listings import ListedConversation, Scope
from orchestrator.store.records import ConversationRecord
from orchestrator.store.search.finding import NO_BOUND
from orchestrator.store.search.indexing import WEB
from orchestrator.store.search.words import Snippet, Term, snippet, terms_of
from orchestrator.store.titles import TITLE_CHARS

__all__ = ["MAX_QUERY_CHARS", "TITLE_CHARS", "WEB", "Listing", "Lists", "Scope", "as_one_line"]

LISTED = 50
FOUND = 25
MAX_QUERY_CHARS = 500
BAD_CURSOR = "That link to a later page is broken. Start again from the first."


@dataclass(frozen=True, slots=True)
class Listing:
    named: Sequence[ListedConversation] = ()
    """The conversations that the query names, as by an id, or that are listed with no query."""
    said: Sequence[ListedConversation] = ()
    """Those in which its words were said."""
    after: str = ""
    """Where the next page begins, if there is one."""
    titles: dict[str, str] = field(default_factory=dict)
    snippets: dict[int, Snippet] = field(default_factory=dict)
    """By the id of each hit."""
    is_behind: bool = False
    """Whether some of what was said has yet to be indexed."""
    problem: str = ""
    """Why the query could not be searched for."""


@dataclass(frozen=True)
class Lists:
    _conversations: Conversations
    _indexer: Indexer

    async def own(self, caller: Caller, query: str, after: str, waiting: bool, only: str | None) -> Listing:
        return await self._list(Scope(caller.subject, waiting, only), query, after, None)

    async def for_operator(self, operator: Caller, scope: Scope, query: str, after: str) -> Listing:
        """Anyone's conversations. Only those in `said` have titles, and the audit log names each of them."""
        return await self._list(scope, query, after, operator)

    async def is_subject(self, text: str) -> bool:
        return await self._conversations.database.read(listings.is_subject, text)

    async def rename(self, caller: Caller, key: str, title: str) -> ConversationRecord:
        record = await self._conversations.by_id(key, caller.subject)
        if len(title := as_one_line(title)) > TITLE_CHARS:
            raise RequestError(f"A title has at most {TITLE_CHARS} characters, and this has {len(title):,}.")
        await self._conversations.database.write(titles.rename, key, title)
        return record

    async def delete_preview(self, caller: Caller, key: str) -> tuple[CancelPreview, int]:
        """What erasing it would do to its calls, and how many schedules would end with it."""
        await self._conversations.by_id(key, caller.subject)
        read = self._conversations.database.read
        return await read(erasure_previews.preview, key), len(await read(schedules.in_conversation, key))

    async def delete_if_agreed(self, caller: Caller, key: str, digest: str) -> bool | None:
        """Erase as `Conversations.erase` does. None if that would undo more than a preview showed."""
        service = self._conversations
        await service.by_id(key, caller.subject)
        order = erasure_previews.order_if_agreed
        if (cancelled := await service.database.write(order, service.intake.journal, key, digest)) is None:
            return None
        for turn_id in cancelled:
            service.engine.cancel(key, turn_id)
        return await service.erase(key)

    async def _list(self, scope: Scope, query: str, after: str, operator: Caller | None) -> Listing:
        database = self._conversations.database
        if len(query) > MAX_QUERY_CHARS:
            return Listing(
                problem=f"A search has at most {MAX_QUERY_CHARS} characters, and this has {len(query):,}."
            )
        if not query:
            found = await database.read(listings.by_activity, scope, _activity_cursor(after), LISTED + 1)
            last = found[LISTED - 1].conversation if len(found) > LISTED else None
            after = f"{last.updated_at!r}~{last.id}" if last else ""
            return Listing(found[:LISTED], (), after, await self._titles([] if operator else found[:LISTED]))
        if found := await database.read(listings.by_id, scope, query):
            return Listing(found, titles=await self._titles([] if operator else found))
        named = [] if after or scope.only else await database.read(listings.by_name, scope, query)
        if not (terms := terms_of(query)):
            problem = "" if named else "Search for letters, digits or an emoji. Punctuation finds nothing."
            return Listing(named, titles=await self._titles([] if operator else named), problem=problem)
        before = _hit_cursor(after)
        is_current = await self._indexer.catch_up(scope.subject)
        said, next_before = await database.read(listings.by_words, scope, terms, before, FOUND)
        if operator:
            # Before anything is shown: a search that cannot be recorded does not happen.
            await database.write(_record_search, operator, said)
        keys = {each.conversation.id for each in said}
        return Listing(
            [each for each in named if each.conversation.id not in keys],
            said,
            str(next_before or ""),
            await self._titles(said if operator else [*named, *said]),
            await asyncio.to_thread(_snippets, said, terms),
            not is_current,
        )

    async def _titles(self, found: Sequence[ListedConversation]) -> dict[str, str]:
        return await self._conversations.titles([each.conversation for each in found]) if found else {}


def as_one_line(text: str) -> str:
    """Text without control characters, such as NUL, which PostgreSQL refuses."""
    return " ".join("".join(" " if unicodedata.category(c) in ("Cc", "Cs") else c for c in text).split())


def _record_search(connection: Connection, operator: Caller, said: Sequence[ListedConversation]) -> None:
    """The query is left out: it may be someone's words, and the log outlasts an erasure."""
    audit.record(connection, "search", "made", operator, by=operator, detail={"conversations": len(said)})
    for each in said:
        record, turn_id = each.conversation, each.hits[0].turn_id
        owner = Caller(record.subject)
        audit.record(
            connection,
            "conversation",
            "found",
            owner,
            by=operator,
            conversation_id=record.id,
            turn_id=turn_id,
        )


def _snippets(said: Sequence[ListedConversation], terms: Sequence[Term]) -> dict[int, Snippet]:
    return {hit.id: snippet(hit.said, terms) for each in said for hit in each.hits}


def _activity_cursor(after: str) -> tuple[float, str] | None:
    if not after:
        return None
    at, _, key = after.partition("~")
    try:
        if math.isfinite(float(at)) and key.isprintable():
            return float(at), key
    except ValueError:
        pass
    raise RequestError(BAD_CURSOR)


def _hit_cursor(after: str) -> int:
    if after and not (after.isascii() and after.isdigit() and len(after) < 20):
        raise RequestError(BAD_CURSOR)
    return min(int(after or NO_BOUND), NO_BOUND)
