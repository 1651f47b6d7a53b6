"""The form in which an approver changes a call's arguments, and approves it."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from engines.loop.arguments import INVALID_ARGUMENTS
from engines.loop.values import Json
from engines.loop.waits import Wait
from orchestrator.catalog.snapshot import catalog_for
from orchestrator.conversations.values import StoredWait
from orchestrator.conversations.views import page_path
from orchestrator.errors import Conflict, RequestError
from orchestrator.web.pages.argument_fields import ArgumentForm
from orchestrator.web.pages.context import CurrentViewer, PageContext, PostedForm, Viewer

FromPage = Annotated[Literal["inbox", "conversation"], Query(alias="from")]
Shape = Annotated[Literal["fields", "json"], Query(alias="as")]
_OUT_OF_DATE = (
    "The tool has changed since this form was made, so nothing was approved. Make your changes again."
)


def router(pages: PageContext) -> APIRouter:
    routes = APIRouter()
    conversations, approvals = pages.conversations, pages.conversations.approvals

    async def form_for(wait: Wait, shape: Shape) -> ArgumentForm:
        schema: Json = wait.edit_schema or {}
        if wait.digest and wait.tool in (catalog := await catalog_for(pages.api.catalog, wait.owner)).entries:
            schema = catalog.spec(wait.tool).parameters
        # The second post of a double click finds the approval edited already.
        return ArgumentForm(
            wait.arguments if wait.original is None else wait.original, schema, shape == "json"
        )

    async def show(
        viewer: Viewer, stored: StoredWait, form: ArgumentForm | None, status: int = 200, **more: str
    ) -> Response:
        [review] = await approvals.reviews.of([stored])
        context = {"problem": "", "reason": ""} | more
        return await pages.page("edit_approval.html", viewer, status, review=review, form=form, **context)

    @routes.get("/approvals/{wait_id}/edit")
    async def edit(
        viewer: CurrentViewer, wait_id: str, place: FromPage = "inbox", shape: Shape = "fields"
    ) -> Response:
        stored = await approvals.get(viewer.caller, wait_id)
        if stored.status != "open":
            return pages.redirect(f"/approvals/{wait_id}")
        try:  # Nobody should type an edit only to learn that the call takes none.
            await approvals.edits.checked(stored, viewer.caller, stored.wait.arguments)
        except RequestError as error:
            if error.code != INVALID_ARGUMENTS:
                return await show(viewer, stored, None, problem=str(error), place=place)
        return await show(viewer, stored, await form_for(stored.wait, shape), place=place)

    @routes.post("/approvals/{wait_id}/edit")
    async def approve(
        viewer: CurrentViewer,
        fields: PostedForm,
        wait_id: str,
        place: FromPage = "inbox",
        shape: Shape = "fields",
    ) -> Response:
        stored = await approvals.get(viewer.caller, wait_id)
        form, reason, arguments = await form_for(stored.wait, shape), fields.get("reason", ""), None
        try:
            if fields.get("layout") != form.layout:
                raise Conflict(_OUT_OF_DATE)
            if (arguments := form.read(fields)) is None:
                return await show(viewer, stored, form, 400, reason=reason, place=place)
            turn_id = await approvals.decide(viewer.caller, wait_id, True, reason, arguments)
        except RequestError as error:
            is_placed = (
                error.code == INVALID_ARGUMENTS and arguments is not None and form.place_faults(arguments)
            )
            problem = "" if is_placed else str(error)
            return await show(viewer, stored, form, error.status, problem=problem, reason=reason, place=place)
        if place == "conversation" and stored.wait.owner.subject == viewer.caller.subject:
            record = await conversations.turn(viewer.caller, turn_id)
            return pages.redirect(f"{page_path(record.session_id)}#end")
        return pages.redirect(f"/approvals/{wait_id}")

    return routes
