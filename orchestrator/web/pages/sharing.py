"""Links that show one conversation, read-only, until they expire or are revoked."""

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from engines import clock
from engines.loop.values import Caller
from orchestrator.conversations.views import page_path
from orchestrator.errors import Forbidden, NotFound, RequestError
from orchestrator.identity.sign_ins import digest_of, new_secret
from orchestrator.store import audit, shares
from orchestrator.store.shares import Share
from orchestrator.web.pages.context import PageContext
from orchestrator.web.pages.conversations import by_id
from orchestrator.web.pages.renderer import Access, CursorQuery, RangeQuery, TurnRenderer


def router(pages: PageContext, renderer: TurnRenderer) -> APIRouter:
    routes = APIRouter()
    longest = pages.settings.agent_pages_share_seconds

    async def admit(secret: str) -> tuple[Access, Share]:
        share = await pages.database.read(shares.get, digest_of(secret)) if longest else None
        if share is None:
            raise NotFound("This link has expired, or was revoked.")
        record, path = await by_id(pages, share.conversation_id, None), f"/shared/{secret}"
        return Access(record, None, False, path, f"{path}/events"), share

    @routes.post("/own/{key}/share")
    async def create(request: Request, key: str) -> Response:
        viewer, fields = await pages.posted(request)
        record = await by_id(pages, key, viewer.caller.subject)
        if not longest:
            raise Forbidden("Sharing is turned off.")
        try:
            seconds = float(fields.get("seconds", ""))
        except ValueError:
            seconds = 0
        if not 0 < seconds <= longest:
            raise RequestError(f"A link lasts more than 0 seconds, and at most {longest:.0f}.")
        secret = new_secret()
        share = Share(digest_of(secret), record.id, clock.now() + seconds)
        await pages.database.write(_grant, share, viewer.caller)
        return await pages.page(
            "shared.html", viewer, link=f"{pages.url}/shared/{secret}", share=share, conversation=record
        )

    @routes.post("/own/{key}/unshare")
    async def revoke(request: Request, key: str) -> Response:
        viewer, _ = await pages.posted(request)
        record = await by_id(pages, key, viewer.caller.subject)
        await pages.database.write(_revoke, record.id, viewer.caller)
        return pages.redirect(page_path(record.session_id))

    @routes.get("/shared/{secret}")
    async def show(secret: str, turn_range: RangeQuery) -> Response:
        access, share = await admit(secret)
        return await renderer.page(access, turn_range, share=share)

    @routes.get("/shared/{secret}/events")
    async def follow(secret: str, at: CursorQuery) -> Response:
        async def access() -> Access:
            return (await admit(secret))[0]

        return renderer.stream(access, at)

    return routes


def _grant(connection: Connection, share: Share, owner: Caller) -> None:
    shares.add(connection, share)
    detail = {"expires_at": round(share.expires_at)}
    audit.record(
        connection, "share", "created", owner, by=owner, conversation_id=share.conversation_id, detail=detail
    )


def _revoke(connection: Connection, conversation_id: str, owner: Caller) -> None:
    shares.revoke_all(connection, conversation_id)
    audit.record(connection, "share", "revoked", owner, by=owner, conversation_id=conversation_id)
