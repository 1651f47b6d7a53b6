"""Shows one conversation, as a page and then as a stream of the parts of that page that have changed."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Query, Response
from markupsafe import Markup
from pydantic import BaseModel, Field

from engines.ports import StoreUnavailable
from orchestrator.errors import NotFound, RequestError
from orchestrator.store import histories
from orchestrator.store.histories import Outline
from orchestrator.store.records import ConversationRecord
from orchestrator.web.pages.drafts import Drafts
from orchestrator.web.pages.site import Site, Viewer
from orchestrator.web.pages.timeline import timeline_of
from orchestrator.web.sse import event_stream, frame

TURNS_ON_A_PAGE = 50
TITLE_CHARS = 120
SHOWN_CHARS = 20_000
POLL_SECONDS = 0.5
DRAFT_SECONDS = 0.05
RECHECK_SECONDS = 2


class Window(BaseModel):
    before: int | None = Field(None, ge=2, lt=2**31)
    turn: int | None = Field(None, ge=1, lt=2**31)
    """This turn alone, with nothing cut short."""


class Resumption(BaseModel):
    first: int = Field(1, ge=1, lt=2**31)
    seen: str = ""


WindowQuery = Annotated[Window, Query()]
ResumptionQuery = Annotated[Resumption, Query()]


@dataclass(frozen=True, slots=True)
class Access:
    """A conversation that someone has been found to have the right to see."""

    conversation: ConversationRecord
    viewer: Viewer | None
    """None for the holder of a share link."""
    own: bool
    path: str
    events_path: str

    def link(self, **window: int) -> str:
        return f"{self.path}{'&' if '?' in self.path else '?'}{urlencode(window)}"


@dataclass(frozen=True)
class Screens:
    site: Site
    drafts: Drafts
    closing: asyncio.Event

    async def page(self, access: Access, window: Window, **more: Any) -> Response:
        key, count = access.conversation.id, access.conversation.turn_count
        last = window.turn or (min(window.before - 1, count) if window.before else None)
        first = window.turn or max((last or count) - TURNS_ON_A_PAGE + 1, 1)
        outline = await self._outline(access, first, last)
        if window.turn and not outline.marks:
            raise NotFound("There is no such turn.")
        titles = await self.site.database.read(histories.openings, [key], TITLE_CHARS)
        parts, _ = await self._turns(access, outline, [*outline.marks], None if window.turn else SHOWN_CHARS)
        return await self.site.page(
            "conversation.html",
            access.viewer,
            access=access,
            title=titles.get(key),
            facts=await self._facts(access, outline),
            turns=parts,
            first=first,
            is_latest=not (window.turn or window.before),
            seen=_digest(outline),
            **more,
        )

    def stream(
        self,
        admit: Callable[[], Awaitable[Access]],
        at: Resumption,
        recheck: Callable[[], Awaitable[Access]] | None = None,
    ) -> Response:
        """`recheck`, or else `admit`, is asked again and again: the stream ends with the right to it."""

        async def frames() -> AsyncIterator[bytes]:
            try:
                async for each in self._changes(await admit(), recheck or admit, at):
                    yield each
            except RequestError as error:
                # A browser cannot read the status of a stream, so it is told within one.
                if error.status < 500:
                    yield frame({"reason": f"{error} This page is no longer updated."}, "over")
            except StoreUnavailable:
                return  # the browser comes back by itself

        return event_stream(frames())

    async def _changes(
        self, access: Access, recheck: Callable[[], Awaitable[Access]], at: Resumption
    ) -> AsyncIterator[bytes]:
        first = max(at.first, access.conversation.turn_count - 10 * TURNS_ON_A_PAGE)
        seen, marks, stored = at.seen, dict[int, str](), dict[str | None, int]()
        shown: tuple[str | None, str, str] = (None, "", "")
        checked_at = quiet_since = time.monotonic()
        while not self.closing.is_set():
            if time.monotonic() - checked_at > RECHECK_SECONDS:
                access, checked_at = await recheck(), time.monotonic()
            outline = await self._outline(access, first, None)
            draft = await self.drafts.of(outline.unfinished) if outline.unfinished else None
            changes, now_seen = draft.changes if draft else 0, _digest(outline)
            # An unfinished turn is read even if the page has it, to learn where its draft begins.
            if now_seen != seen or (draft and not marks):
                changed = [number for number, mark in outline.marks.items() if marks.get(number) != mark]
                parts, lengths = await self._turns(access, outline, changed, SHOWN_CHARS)
                stored |= lengths
                yield frame(
                    {"parts": [*parts, await self._facts(access, outline)], "seen": now_seen}, "parts"
                )
            seen, marks, poll_at = now_seen, outline.marks, time.monotonic() + POLL_SECONDS
            while draft and draft.changes == changes and time.monotonic() < poll_at:
                text = draft.beyond(stored.get(outline.unfinished, 0))
                if (latest := (outline.unfinished, text, draft.status)) != shown:
                    more = latest[0] == shown[0] and text.startswith(shown[1])
                    news = text.removeprefix(shown[1]) if more else text
                    yield frame({"turn": latest[0], "text": news, "more": more, "status": latest[2]}, "draft")
                    shown = latest
                await asyncio.sleep(DRAFT_SECONDS)
            if draft is None:
                await asyncio.sleep(POLL_SECONDS)
            if time.monotonic() - quiet_since > self.site.door.settings.agent_keepalive_seconds:
                quiet_since = time.monotonic()
                yield b": keep-alive\n\n"

    async def _outline(self, access: Access, first: int, last: int | None) -> Outline:
        outline = await self.site.database.read(histories.outline, access.conversation.id, first, last)
        if outline is None:
            raise NotFound("The conversation was erased.")
        return outline

    async def _turns(
        self, access: Access, outline: Outline, numbers: list[int], limit: int | None
    ) -> tuple[list[Markup], dict[str | None, int]]:
        """Each turn's markup, and the length of what is stored of its reply."""
        found = await self.site.database.read(histories.read, access.conversation.id, numbers)
        parts = [
            await self.site.render(
                "turn.html",
                access=access,
                turn=timeline_of(each, own=access.own),
                mark=_digest(outline.marks[each.record.number]),
                limit=limit,
            )
            for each in found
        ]
        return [*map(Markup, parts)], {each.record.id: len(each.progress.said) for each in found}

    async def _facts(self, access: Access, outline: Outline) -> Markup:
        return Markup(
            await self.site.render("facts.html", access=access, outline=outline, mark=_digest(outline))
        )


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
