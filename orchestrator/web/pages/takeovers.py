"""The queue of conversations that need a person, and an operator's forms on a conversation's page."""

import secrets

from fastapi import APIRouter, Response

from orchestrator.conversations.takeovers import UNANSWERED
from orchestrator.errors import Conflict
from orchestrator.keys import digest_of
from orchestrator.web.pages.context import CurrentViewer, PageContext, PostedForm

LISTED = 100


def router(pages: PageContext) -> APIRouter:
    routes, takeovers = APIRouter(), pages.api.takeovers

    def back_to(key: str) -> Response:
        return pages.redirect(f"/all/{key}#end")

    @routes.get("/queue")
    async def listing(viewer: CurrentViewer, after: str = "") -> Response:
        """The queue shows nothing that anyone said, so reading it needs no audit entry."""
        found = await takeovers.queue(viewer.caller, LISTED + 1, after)
        more = {"has_more": len(found) > LISTED, "agent_asks": pages.api.settings.agent_ask_for_person}
        return await pages.page("queue.html", viewer, 200, found=found[:LISTED], **more)

    @routes.post("/all/{key}/take-over")
    async def take_over(viewer: CurrentViewer, fields: PostedForm, key: str) -> Response:
        await takeovers.take(viewer.caller, key, "force" in fields)
        return back_to(key)

    @routes.post("/all/{key}/hand-back")
    async def hand_back(viewer: CurrentViewer, fields: PostedForm, key: str) -> Response:
        try:
            await takeovers.hand_back(viewer.caller, key, if_answered="if_answered" in fields)
        except Conflict as error:
            if error.code != UNANSWERED:  # Otherwise the page shows the new message, and warns of it.
                raise
        return back_to(key)

    @routes.post("/all/{key}/replies")
    async def reply(viewer: CurrentViewer, fields: PostedForm, key: str) -> Response:
        # A double click sends the same nonce, and makes one reply.
        text, nonce = fields.get("text", ""), fields.get("nonce") or secrets.token_hex(16)
        digest = digest_of(repr((viewer.caller.subject, key, nonce, text)))
        await takeovers.reply(viewer.caller, key, text, digest)
        return back_to(key)

    return routes
