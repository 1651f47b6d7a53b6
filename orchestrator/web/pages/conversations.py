"""The viewer's conversations: reading one, writing in it and cancelling a turn."""

import secrets

from fastapi import APIRouter, Request, Response

from engines.loop.inputs import UserMessage
from engines.loop.submissions import OnBusy, RequestInfo, Submission
from orchestrator.conversations.continuing import only_into
from orchestrator.conversations.values import ConversationRecord
from orchestrator.conversations.views import page_path
from orchestrator.errors import RequestError
from orchestrator.keys import digest_of
from orchestrator.web.context import check_session_id
from orchestrator.web.pages.context import CurrentViewer, PageContext, PostedForm, Viewer
from orchestrator.web.pages.renderer import Access, CursorQuery, RangeQuery, TurnRenderer
from orchestrator.web.sse import EventStream

LISTED = 50


def router(pages: PageContext, renderer: TurnRenderer) -> APIRouter:
    routes = APIRouter()
    conversations, longest = pages.conversations, pages.shares.max_seconds

    def access_to(record: ConversationRecord, viewer: Viewer) -> Access:
        return Access(record, viewer, True, page_path(record.session_id), f"/own/{record.id}/events")

    @routes.get("/c/{session_id:path}")
    async def show(
        request: Request, viewer: CurrentViewer, session_id: str, turn_range: RangeQuery
    ) -> Response:
        session_id = session_id or request.query_params.get("id", "")
        record = await conversations.conversation(viewer.caller, session_id)
        return await renderer.page(
            access_to(record, viewer),
            turn_range,
            nonce=secrets.token_hex(16),
            shares=await pages.shares.of(record.id),
            lifetimes=sorted({min(seconds, longest) for seconds in (3600, 86400, longest)})
            if longest
            else [],
        )

    @routes.get("/own/{key}/events", response_class=EventStream)
    async def follow(request: Request, viewer: CurrentViewer, key: str, at: CursorQuery) -> Response:
        async def admit(viewer: Viewer | None = None) -> Access:
            viewer = viewer or await pages.viewer(request)
            return access_to(await conversations.by_id(key, viewer.caller.subject), viewer)

        return renderer.stream(await admit(viewer), at, admit)

    @routes.post("/messages")
    async def write(viewer: CurrentViewer, fields: PostedForm) -> Response:
        if not (text := fields.get("text", "")).strip():
            raise RequestError("The message is blank.")
        try:
            session_id = check_session_id(fields.get("session_id", ""))
        except ValueError as error:
            raise RequestError(f"The form is wrong: {error}.") from None
        # A double click sends the same nonce, and makes one turn.
        nonce = fields.get("nonce") or secrets.token_hex(16)
        key = digest_of(repr((viewer.caller.subject, session_id, nonce, text)))
        info = RequestInfo(key, key, has_record=True)
        on_busy: OnBusy = "steer" if fields.get("on_busy") == "steer" else "enqueue"
        # From a question's own card, it answers that question or is refused.
        answerable = (fields["answers"],) if "answers" in fields else None
        submission = Submission(
            viewer.caller,
            session_id,
            UserMessage(text),
            info,
            on_busy,
            sees_every_turn=True,
            answerable=answerable,
        )
        accept = only_into(conversations, shown) if (shown := fields.get("conversation")) else None
        accepted = await conversations.submit(submission, following=True, accept=accept)
        # Listen first, so that the page gets the reply from its first word.
        await renderer.drafts.of(accepted.turn_id)
        conversations.start(accepted)
        return pages.redirect(f"{page_path(session_id)}#end")

    @routes.get("/turns/{turn_id}/cancel")
    async def confirm_cancel(viewer: CurrentViewer, turn_id: str, changed: bool = False) -> Response:
        record = await conversations.turn(viewer.caller, turn_id)
        preview = await conversations.cancel_preview(record)
        if preview.state == "cancelled":
            return pages.redirect(f"{page_path(record.session_id)}#end")
        status = 409 if preview.state == "too_late" else 200
        return await pages.page(
            "cancel.html", viewer, status, record=record, preview=preview, changed=changed, most=LISTED
        )

    @routes.post("/turns/{turn_id}/cancel")
    async def cancel(viewer: CurrentViewer, fields: PostedForm, turn_id: str) -> Response:
        record, agreed = await conversations.turn(viewer.caller, turn_id), fields.get("agreed", "")
        if await conversations.cancel_if_agreed(viewer.caller, record, agreed):
            return pages.redirect(f"{page_path(record.session_id)}#end")
        return pages.redirect(f"/turns/{turn_id}/cancel{'?changed=1' if agreed else ''}")

    return routes
