"""Links that show one conversation, read-only, until they expire or are revoked."""

import secrets

from fastapi import APIRouter, Response

from orchestrator.conversations.views import page_path
from orchestrator.web.pages.context import CurrentViewer, PageContext, PostedForm
from orchestrator.web.pages.renderer import Access, CursorQuery, RangeQuery, TurnRenderer
from orchestrator.web.sse import EventStream


def router(pages: PageContext) -> APIRouter:
    routes = APIRouter()

    @routes.post("/own/{key}/share")
    async def create(viewer: CurrentViewer, fields: PostedForm, key: str) -> Response:
        record = await pages.conversations.by_id(key, viewer.caller.subject)
        try:
            seconds = float(fields.get("seconds", ""))
        except ValueError:
            seconds = 0
        # A double click sends the same nonce, and makes one link.
        seed = repr((viewer.form_token, fields.get("nonce") or secrets.token_hex(16), key, seconds))
        secret, share = await pages.shares.create(viewer.caller, key, seconds, seed)
        link = f"{pages.url}/shared/{secret}"
        return await pages.page("shared.html", viewer, link=link, share=share, conversation=record)

    @routes.post("/own/{key}/unshare")
    async def revoke(viewer: CurrentViewer, key: str) -> Response:
        record = await pages.conversations.by_id(key, viewer.caller.subject)
        await pages.shares.revoke_all(viewer.caller, key)
        return pages.redirect(page_path(record.session_id))

    return routes


def links(pages: PageContext, renderer: TurnRenderer) -> APIRouter:
    routes = APIRouter()

    async def access_by(secret: str, key: str) -> Access:
        path = f"/shared/{secret}"
        return Access(await pages.conversations.by_id(key), None, False, path, f"{path}/events")

    @routes.get("/shared/{secret}")
    async def show(secret: str, turn_range: RangeQuery) -> Response:
        share = await pages.shares.get(secret)
        page = await renderer.page(await access_by(secret, share.conversation_id), turn_range, share=share)
        # Again, since the page may hold what was written after a revocation.
        await pages.shares.get(secret)
        return page

    @routes.get("/shared/{secret}/events", response_class=EventStream)
    async def follow(secret: str, at: CursorQuery) -> Response:
        async def admit() -> Access:
            return await access_by(secret, (await pages.shares.get(secret)).conversation_id)

        return renderer.stream(await admit(), at, admit)

    return routes
