"""The inbox of approvals. It is not live: nothing may move under a pointer that is about to approve."""

from fastapi import APIRouter, Response

from orchestrator.conversations.values import StoredWait
from orchestrator.conversations.views import page_path
from orchestrator.errors import RequestError
from orchestrator.web.pages.context import CurrentViewer, PageContext, PostedForm, Viewer

PAGE = 50
LONGEST_REASON = 10_000


def router(pages: PageContext) -> APIRouter:
    routes = APIRouter()

    async def show(viewer: Viewer, found: list[StoredWait], done: str = "", alone: bool = False) -> Response:
        return await pages.page(
            "approvals.html",
            viewer,
            approvals=found[:PAGE],
            has_more=len(found) > PAGE,
            entries=pages.api.catalog.current.entries,
            done=done,
            alone=alone,
        )

    @routes.get("/approvals")
    async def inbox(viewer: CurrentViewer, done: str = "", after: str | None = None) -> Response:
        return await show(viewer, await pages.conversations.approvals(viewer.caller, PAGE + 1, after), done)

    @routes.get("/approvals/{wait_id}")
    async def one(viewer: CurrentViewer, wait_id: str) -> Response:
        """The page of one approval, to which a notification leads."""
        known = await pages.conversations.open_approval(viewer.caller, wait_id)
        return await show(viewer, [known], alone=True)

    @routes.post("/approvals/{wait_id}")
    async def decide(viewer: CurrentViewer, fields: PostedForm, wait_id: str) -> Response:
        decision, reason = fields.get("decision"), fields.get("reason", "")
        if decision not in ("approved", "denied"):
            raise RequestError("Choose Approve or Deny.")
        if len(reason) > LONGEST_REASON:
            raise RequestError(f"A reason has at most {LONGEST_REASON} characters.")
        turn_id = await pages.conversations.decide(viewer.caller, wait_id, decision == "approved", reason)
        if fields.get("from") == "conversation":
            record = await pages.conversations.turn(viewer.caller, turn_id)
            return pages.redirect(f"{page_path(record.session_id)}#end")
        return pages.redirect("/approvals", done=decision)

    return routes
