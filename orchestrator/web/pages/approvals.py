"""The inbox of approvals. It is not live: nothing may move under a pointer that is about to approve."""

import asyncio
from contextlib import suppress
from itertools import islice

from fastapi import APIRouter, Response

from engines.loop.waits import WAIT_ID
from orchestrator.catalog.entries import Entry
from orchestrator.catalog.snapshot import catalog_for
from orchestrator.conversations.values import StoredWait
from orchestrator.conversations.views import page_path
from orchestrator.errors import Forbidden, NotFound, RequestError
from orchestrator.web.pages import editing
from orchestrator.web.pages.context import CurrentViewer, PageContext, PostedForm, Viewer

PAGE = 50
RECENT = 5


def router(pages: PageContext) -> APIRouter:
    routes = APIRouter()
    conversations, approvals = pages.conversations, pages.conversations.approvals

    async def entry_of(stored: StoredWait) -> tuple[str, Entry | None]:
        """What would run, by the wait's id. An MCP server may have listed it for the asker alone."""
        wait, source = stored.wait, pages.api.catalog
        entry = source.current.entries.get(wait.tool)
        if entry is None and wait.digest:
            entry = (await catalog_for(source, wait.owner)).entries.get(wait.tool)
        return wait.id, entry

    async def show(viewer: Viewer, found: list[StoredWait], after: str = "", alone: bool = False) -> Response:
        recent = [] if alone else await approvals.reviews.past(viewer.caller, "", RECENT)
        return await pages.page(
            "approvals.html",
            viewer,
            reviews=await approvals.reviews.of(found[:PAGE]),
            recent=recent,
            has_more=len(found) > PAGE,
            entries=dict(await asyncio.gather(*map(entry_of, found[:PAGE]))),
            after=after,
            alone=alone,
        )

    @routes.get("/approvals")
    async def inbox(viewer: CurrentViewer, after: str = "", decided: str = "") -> Response:
        """The open approvals and, each in its place, those that were decided on this page."""
        found = {each.wait.id: each for each in await approvals.open_for(viewer.caller, PAGE + 1, after)}
        for wait_id in _ids_in(decided):
            with suppress(NotFound, Forbidden):
                found[wait_id] = await approvals.get(viewer.caller, wait_id)
        return await show(viewer, sorted(found.values(), key=lambda w: (w.created_at, w.wait.id)), after)

    @routes.get("/approvals/decided")
    async def past(viewer: CurrentViewer, after: str = "") -> Response:
        if after:  # As in the inbox, it must be one of the viewer's own.
            await approvals.get(viewer.caller, after)
        found = await approvals.reviews.past(viewer.caller, after, PAGE + 1)
        return await pages.page("decided.html", viewer, decisions=found[:PAGE], has_more=len(found) > PAGE)

    @routes.get("/approvals/{wait_id}")
    async def one(viewer: CurrentViewer, wait_id: str) -> Response:
        """The page of one approval, to which a notification leads."""
        return await show(viewer, [await approvals.get(viewer.caller, wait_id)], alone=True)

    @routes.post("/approvals/{wait_id}")
    async def decide(viewer: CurrentViewer, fields: PostedForm, wait_id: str) -> Response:
        decision, reason = fields.get("decision"), fields.get("reason", "")
        if decision not in ("approved", "denied"):
            raise RequestError("Choose Approve or Deny.")
        turn_id = await approvals.decide(viewer.caller, wait_id, decision == "approved", reason)
        match fields.get("from"):
            case "conversation":
                record = await conversations.turn(viewer.caller, turn_id)
                return pages.redirect(f"{page_path(record.session_id)}#end")
            case "inbox":
                kept = {"after": fields["after"]} if "after" in fields else {}
                decided = " ".join(_ids_in(f"{wait_id} {fields.get('decided', '')}"))
                return pages.redirect("/approvals", decided=decided, **kept)
        return pages.redirect(f"/approvals/{wait_id}")

    routes.include_router(editing.router(pages))
    return routes


def _ids_in(text: str) -> list[str]:
    return [match[0] for match in islice(WAIT_ID.finditer(text), PAGE)]
