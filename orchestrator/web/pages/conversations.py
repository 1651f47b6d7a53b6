"""My conversations: listing them, reading one, writing in it and cancelling a turn."""

import hashlib
import secrets

from fastapi import APIRouter, Request, Response

from engines.loop.inputs import UserMessage
from engines.loop.submissions import RequestInfo, Submission
from orchestrator.conversations.views import page_path
from orchestrator.errors import NotFound, RequestError
from orchestrator.store import histories, records, shares
from orchestrator.store.records import ConversationRecord
from orchestrator.web.context import check_session_id
from orchestrator.web.pages.context import PageContext, Viewer
from orchestrator.web.pages.renderer import TITLE_CHARS, Access, CursorQuery, RangeQuery, TurnRenderer

LISTED = 50


async def by_id(pages: PageContext, key: str, subject: str | None) -> ConversationRecord:
    """It must be the subject's, if one is given."""
    found = await pages.database.read(records.conversation_by_id, key) if key.isprintable() else None
    if found is None or subject not in (None, found.subject):
        raise NotFound("There is no such conversation.")
    return found


def share_lifetimes(longest: float) -> list[float]:
    return sorted({min(seconds, longest) for seconds in (3600, 86400, longest)}) if longest else []


def router(pages: PageContext, renderer: TurnRenderer) -> APIRouter:
    routes = APIRouter()
    conversations = pages.conversations

    def access_to(record: ConversationRecord, viewer: Viewer) -> Access:
        return Access(record, viewer, True, page_path(record.session_id), f"/own/{record.id}/events")

    @routes.get("/")
    async def listing(request: Request, after: str = "") -> Response:
        viewer = await pages.viewer(request)
        subject = viewer.caller.subject
        start = await by_id(pages, after, subject) if after else None
        found = await pages.database.read(records.conversations_of, subject, start, LISTED + 1)
        return await pages.page(
            "conversations.html",
            viewer,
            found=found[:LISTED],
            titles=await pages.database.read(histories.titles, [each.id for each in found], TITLE_CHARS),
            has_more=len(found) > LISTED,
            session_id=f"web-{secrets.token_hex(6)}",
            nonce=secrets.token_hex(16),
        )

    @routes.get("/c/{session_id:path}")
    async def show(request: Request, session_id: str, turn_range: RangeQuery) -> Response:
        viewer = await pages.viewer(request)
        record = await conversations.conversation(
            viewer.caller, session_id or request.query_params.get("id", "")
        )
        return await renderer.page(
            access_to(record, viewer),
            turn_range,
            nonce=secrets.token_hex(16),
            shares=await pages.database.read(shares.of, record.id),
            lifetimes=share_lifetimes(pages.settings.agent_pages_share_seconds),
        )

    @routes.get("/own/{key}/events")
    async def follow(request: Request, key: str, at: CursorQuery) -> Response:
        async def admit() -> Access:
            viewer = await pages.viewer(request)
            return access_to(await by_id(pages, key, viewer.caller.subject), viewer)

        return renderer.stream(admit, at)

    @routes.post("/messages")
    async def write(request: Request) -> Response:
        viewer, fields = await pages.posted(request)
        if not (text := fields.get("text", "")).strip():
            raise RequestError("The message is blank.")
        try:
            session_id = check_session_id(fields.get("session_id", ""))
        except ValueError as error:
            raise RequestError(f"The form is wrong: {error}.") from None
        # A double click sends the same nonce, and makes one turn.
        nonce = fields.get("nonce") or secrets.token_hex(16)
        key = hashlib.sha256(repr((viewer.caller.subject, session_id, nonce, text)).encode()).hexdigest()
        info = RequestInfo(key, key, has_record=True)
        submission = Submission(viewer.caller, session_id, UserMessage(text), info, sees_every_turn=True)
        accepted = await conversations.submit(submission, following=True)
        # Listen first, so that the page gets the reply from its first word.
        await renderer.drafts.of(accepted.turn_id)
        conversations.engine.invoke(accepted.conversation_id)
        return pages.redirect(f"{page_path(session_id)}#end")

    @routes.post("/turns/{turn_id}/cancel")
    async def cancel(request: Request, turn_id: str) -> Response:
        viewer, _ = await pages.posted(request)
        record = await conversations.turn(viewer.caller, turn_id)
        await conversations.cancel(viewer.caller, turn_id)
        return pages.redirect(f"{page_path(record.session_id)}#end")

    return routes
