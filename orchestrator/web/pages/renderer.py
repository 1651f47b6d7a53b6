"""Shows one conversation, as a page and then as a stream of the parts of that page that have changed."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Annotated, Any
from urllib.parse import quote, urlencode, urlsplit

from fastapi import Query, Response
from markupsafe import Markup
from pydantic import BaseModel, Field

from engines.loop.files import IMAGES
from engines.ports import StoreUnavailable
from orchestrator.catalog.snapshot import catalog_for
from orchestrator.conversations.values import ConversationRecord, Outline
from orchestrator.errors import NotFound, RequestError
from orchestrator.keys import digest_of
from orchestrator.settings.accounts import is_loopback
from orchestrator.web.pages.context import PageContext, Viewer
from orchestrator.web.pages.drafts import Drafts
from orchestrator.web.pages.markdown import unfinished_prose
from orchestrator.web.pages.timeline import timeline_of
from orchestrator.web.sse import KEEP_ALIVE, EventStream, OpenStreams, frame

TURNS_ON_A_PAGE = 50
SHOWN_CHARS = 20_000
POLL_SECONDS = 0.5
DRAFT_SECONDS = 0.1
RECHECK_SECONDS = 2


class TurnRange(BaseModel):
    before: int | None = Field(None, ge=2, lt=2**31)
    turn: int | None = Field(None, ge=1, lt=2**31)
    """The one turn to show, with nothing cut short."""


class Cursor(BaseModel):
    first: int = Field(1, ge=1, lt=2**31)
    seen: str = ""


RangeQuery = Annotated[TurnRange, Query()]
CursorQuery = Annotated[Cursor, Query()]


@dataclass(frozen=True, slots=True)
class Access:
    """A conversation that someone has been found to have the right to see."""

    conversation: ConversationRecord
    viewer: Viewer | None
    """The viewer, or None for the holder of a share link."""
    own: bool
    path: str
    events_path: str

    def link(self, **turns: int) -> str:
        return f"{self.path}{'&' if '?' in self.path else '?'}{urlencode(turns)}"


@dataclass(frozen=True)
class TurnRenderer:
    pages: PageContext
    drafts: Drafts
    closing: asyncio.Event
    streams: OpenStreams = field(default_factory=OpenStreams)

    async def page(self, access: Access, span: TurnRange, **more: Any) -> Response:
        key, count = access.conversation.id, access.conversation.turn_count
        last = span.turn or (min(span.before - 1, count) if span.before else None)
        first = span.turn or max((last or count) - TURNS_ON_A_PAGE + 1, 1)
        outline = await self.pages.conversations.outline(key, first, last)
        if span.turn and not outline.versions:
            raise NotFound("There is no such turn.")
        titles = await self.pages.conversations.titles([access.conversation], shared=not access.viewer)
        parts, _ = await self._turns(access, outline, [*outline.versions], None if span.turn else SHOWN_CHARS)
        return await self.pages.page(
            "conversation.html",
            access.viewer,
            access=access,
            title=titles.get(key),
            facts=await self._facts(access, outline),
            takeover=await self._takeover(access, outline),
            turns=parts,
            first=first,
            older=sum(number < first for number in outline.versions),
            later=last + TURNS_ON_A_PAGE + 1 if last and last + TURNS_ON_A_PAGE < count else None,
            is_latest=not (span.turn or span.before),
            seen=_digest(outline),
            **more,
        )

    def stream(self, access: Access, at: Cursor, recheck: Callable[[], Awaitable[Access]]) -> Response:
        """Stream the page's changes, for as long as `recheck` finds the right to them."""

        async def frames() -> AsyncGenerator[bytes]:
            try:
                async for each in self._changes(access, at):
                    # After the content is read, so that nothing which follows a revocation can be in it.
                    await recheck()
                    if each:
                        yield each
            except (RequestError, StoreUnavailable) as error:
                yield last_frame(error)

        holder = ("subject", access.viewer.caller.subject) if access.viewer else access.conversation.id
        return EventStream(self.streams.admit(holder, frames()))

    async def _changes(self, access: Access, at: Cursor) -> AsyncIterator[bytes]:
        """The frames of a stream, and every `RECHECK_SECONDS` an empty one."""
        first = max(at.first, access.conversation.turn_count - 10 * TURNS_ON_A_PAGE)
        seen, versions, stored = at.seen, dict[int, str](), dict[str | None, int]()
        shown: tuple[str | None, str, str] = (None, "", "")
        checked_at = quiet_since = draw_at = time.monotonic()
        while not self.closing.is_set():
            if time.monotonic() - checked_at > RECHECK_SECONDS:
                checked_at = time.monotonic()
                yield b""
            outline = await self.pages.conversations.outline(access.conversation.id, first, None)
            draft = await self.drafts.of(outline.unfinished) if outline.unfinished else None
            changes, now_seen = draft.changes if draft else 0, _digest(outline)
            # An unfinished turn is read even if the page has it, to learn where its draft begins.
            if now_seen != seen or (draft and not versions):
                changed = [number for number, now in outline.versions.items() if versions.get(number) != now]
                parts, lengths = await self._turns(access, outline, changed, SHOWN_CHARS)
                stored |= lengths
                parts += await self._facts(access, outline), await self._takeover(access, outline)
                yield frame({"parts": parts, "seen": now_seen}, "parts")
            seen, versions, poll_at = now_seen, outline.versions, time.monotonic() + POLL_SECONDS
            while draft and draft.changes == changes and time.monotonic() < poll_at:
                text = draft.text_after(stored.get(outline.unfinished, 0))
                latest = outline.unfinished, text, draft.status
                if latest != shown and (time.monotonic() >= draw_at or not text):
                    html = await asyncio.to_thread(unfinished_prose, text[-SHOWN_CHARS:])
                    yield frame({"turn": outline.unfinished, "html": html, "status": draft.status}, "draft")
                    # Each frame has the whole draft, so a longer one is drawn less often.
                    shown, draw_at = latest, time.monotonic() + min(len(text) / SHOWN_CHARS, 1)
                await asyncio.sleep(DRAFT_SECONDS)
            if draft is None:
                await asyncio.sleep(POLL_SECONDS)
            if time.monotonic() - quiet_since > self.pages.api.settings.agent_keepalive_seconds:
                quiet_since = time.monotonic()
                yield KEEP_ALIVE

    async def _turns(
        self, access: Access, outline: Outline, numbers: list[int], limit: int | None
    ) -> tuple[list[Markup], dict[str | None, int]]:
        """Each turn's markup, and the length of what is stored of its reply."""
        found = await self.pages.conversations.history(access.conversation.id, numbers)
        timelines, readable = [timeline_of(each, own=access.own) for each in found], set[str]()
        if access.own and access.viewer:
            ids = (key for each in timelines for key in each.file_ids)
            readable = await self.pages.conversations.files.existing(access.viewer.caller, ids)
        catalog = self.pages.api.catalog.current
        if access.own and access.viewer and any(each.waits for each in found):
            catalog = await catalog_for(self.pages.api.catalog, access.viewer.caller)
        parts = [
            await self.pages.render(
                "steered.html" if each.history.record.read_by else "turn.html",
                access=access,
                turn=each,
                readable=readable,
                images=IMAGES,
                version=_digest(outline.versions[each.history.record.number]),
                limit=limit,
                catalog=catalog.entries,
            )
            for each in timelines
        ]
        return parts, {each.record.id: len(each.record.progress.said) for each in found}

    async def _facts(self, access: Access, outline: Outline) -> Markup:
        more = {"version": _digest(outline), "workflow": self._workflow_url(access, outline.conversation)}
        return await self.pages.render("facts.html", access=access, outline=outline, **more)

    async def _takeover(self, access: Access, outline: Outline) -> Markup:
        record = outline.conversation
        version = _digest((record.held_until, record.awaits_person_since, record.waits))
        return await self.pages.render("takeover.html", access=access, outline=outline, version=version)

    def _workflow_url(self, access: Access, conversation: ConversationRecord) -> str | None:
        settings, viewer = self.pages.api.settings, access.viewer
        if not ((ui := settings.agent_temporal_ui_url) and viewer):
            return None
        # An internal address is no business of a customer's.
        if not (viewer.is_operator or is_loopback(urlsplit(ui).hostname or "")):
            return None
        return f"{ui.rstrip('/')}/namespaces/{quote(settings.temporal_namespace)}/workflows/{conversation.id}"


def last_frame(error: Exception) -> bytes:
    """Tell a browser why its stream ends, as it cannot read a status. After an outage, it comes back."""
    final = isinstance(error, RequestError) and error.status < 500
    over = {"reason": f"{error} This page is no longer updated.", "gone": isinstance(error, NotFound)}
    return frame(over, "over") if final else b""


def _digest(value: object) -> str:
    return digest_of(repr(value))[:16]
