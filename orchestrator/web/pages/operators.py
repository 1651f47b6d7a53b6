"""The operators' pages: anyone's conversation, at the price of an entry in the audit log."""

import secrets

from fastapi import APIRouter, Depends, Request, Response

from orchestrator.web.api.prompts import audited_prompt
from orchestrator.web.pages.context import CurrentViewer, PageContext, Viewer
from orchestrator.web.pages.renderer import Access, CursorQuery, RangeQuery, TurnRenderer
from orchestrator.web.sse import EventStream


def router(pages: PageContext, renderer: TurnRenderer) -> APIRouter:
    async def require_operator(viewer: CurrentViewer) -> None:
        pages.require_operator(viewer)

    routes = APIRouter(dependencies=[Depends(require_operator)])

    async def admit(viewer: Viewer, key: str, outcome: str | None = None) -> Access:
        record = await pages.conversations.by_id(key)
        if outcome:
            # Before anything is shown: a visit that cannot be recorded does not happen.
            await pages.api.audit.record("conversation", outcome, record.subject, viewer.caller, key)
        return Access(record, viewer, False, f"/all/{key}", f"/all/{key}/events")

    @routes.get("/all/{key}")
    async def show(viewer: CurrentViewer, key: str, turn_range: RangeQuery) -> Response:
        return await renderer.page(
            await admit(viewer, key, "viewed"), turn_range, nonce=secrets.token_hex(16)
        )

    @routes.get("/all/{key}/events", response_class=EventStream)
    async def follow(request: Request, viewer: CurrentViewer, key: str, at: CursorQuery) -> Response:
        async def recheck() -> Access:
            await require_operator(now := await pages.viewer(request))
            return await admit(now, key)

        return renderer.stream(await admit(viewer, key, "followed"), at, recheck)

    @routes.get("/prompts/{turn_id}/{number}")
    async def show_prompt(viewer: CurrentViewer, turn_id: str, number: int) -> Response:
        ref = await pages.conversations.messages.find_prompt(turn_id, number)
        whole = await audited_prompt(pages.api, viewer.caller, ref)
        return await pages.page("prompt.html", viewer, ref=ref, whole=whole)

    return routes
