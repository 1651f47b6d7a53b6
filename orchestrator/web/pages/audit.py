"""The audit log as a page, and as a file to download."""

from typing import Any, TypeVar

from fastapi import APIRouter, Request, Response
from pydantic import ValidationError

from orchestrator.errors import RequestError
from orchestrator.web.api.audit import AuditFilters, AuditQuery, exported
from orchestrator.web.context import validation_error
from orchestrator.web.pages.context import CurrentViewer, PageContext

Shape = TypeVar("Shape", bound=AuditFilters)

SUGGESTED_TOOLS = 200
# Each action's outcomes, with their labels and colours. The page shows any other entry too, in its own words.
KINDS: dict[str, dict[str, tuple[str, str]]] = {
    "gate": {
        "permitted": ("Call permitted", "good"),
        "refused": ("Call refused", "bad"),
        "approval_needed": ("Approval asked for", "warn"),
        "link_needed": ("Account needed", "warn"),
    },
    "approval": {
        "approved": ("Approved", "good"),
        "denied": ("Denied", "bad"),
        "expired": ("Approval expired", "warn"),
        "cancelled": ("Approval cancelled", ""),
        "withdrawn": ("Approval withdrawn", ""),
    },
    "link": {
        "linked": ("Account linked", "good"),
        "unlinked": ("Account unlinked", ""),
        "expired": ("Account expired", "warn"),
        "failed": ("Linking failed", "bad"),
    },
    "conversation": {
        "viewed": ("Conversation viewed", "info"),
        "followed": ("Conversation followed", "info"),
        "read": ("Messages read", "info"),
        "replayed": ("Conversation replayed", "info"),
        "found": ("Conversation found by a search", "info"),
    },
    "search": {"made": ("Conversations searched", "info")},
    "prompt": {"viewed": ("Prompt viewed", "info")},
    "share": {"created": ("Share link made", "info"), "revoked": ("Sharing stopped", "")},
    "erasure": {
        "ordered": ("Erasure ordered", "warn"),
        "erased": ("Subject erased", "warn"),
        "not_undone": ("Not undone", "bad"),
    },
    "takeover": {
        "requested": ("Person asked for", "warn"),
        "started": ("Taken over", "info"),
        "replied": ("A person replied", "info"),
        "ended": ("Handed back", ""),
        "lapsed": ("Takeover lapsed", "warn"),
        "dismissed": ("Request for a person dismissed", ""),
    },
    "schedule": {
        "created": ("Schedule made", "good"),
        "changed": ("Schedule changed", ""),
        "deleted": ("Schedule deleted", ""),
        "ended": ("Schedule ended", "warn"),
        "fired": ("Schedule fired", "good"),
        "skipped": ("Firing skipped", "warn"),
    },
    "audit": {"searched": ("Audit log searched", "info"), "exported": ("Audit log exported", "info")},
}


def router(pages: PageContext) -> APIRouter:
    routes = APIRouter()

    @routes.get("/audit")
    async def show(request: Request, viewer: CurrentViewer) -> Response:
        reader, typed = pages.api.audit.reader(viewer.caller), _typed(request)
        outcomes = sorted({outcome for each in KINDS.values() for outcome in each})
        tools = sorted(pages.api.catalog.current.entries)[:SUGGESTED_TOOLS]
        form: dict[str, Any] = {"typed": typed, "kinds": KINDS, "outcomes": outcomes, "tools": tools}
        try:
            query = _checked(request, AuditQuery)
            found = await reader.page(query.limit, query.filters())
        except RequestError as error:
            return await pages.page("audit.html", viewer, error.status, problem=error, **form)
        places = await reader.places(found.entries)
        return await pages.page("audit.html", viewer, problem=None, found=found, places=places, **form)

    @routes.get("/audit.csv")
    async def export(request: Request, viewer: CurrentViewer) -> Response:
        return await exported(pages.api.audit.reader(viewer.caller), _checked(request, AuditFilters))

    return routes


def _typed(request: Request) -> dict[str, str]:
    """The parameters, without the fields that a form sends empty."""
    return {name: value.strip() for name, value in request.query_params.multi_items() if value.strip()}


def _checked(request: Request, shape: type[Shape]) -> Shape:
    for name in (typed := _typed(request)):
        if name not in shape.model_fields:
            raise RequestError(f"{name[:100]}: There is no such filter. Use {', '.join(shape.model_fields)}.")
        if len(request.query_params.getlist(name)) > 1:
            raise RequestError(f"{name}: Give each filter once.")
    try:
        return shape.model_validate(typed)
    except ValidationError as error:
        raise validation_error(error.errors(include_input=False)[0]) from None
