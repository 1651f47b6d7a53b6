"""For operators: anyone's conversation, at the price of an entry in the audit trail, and that trail."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from sqlalchemy import Connection

from engines.loop.values import Caller
from orchestrator.errors import Forbidden, RequestError
from orchestrator.store import audit, records
from orchestrator.store.records import ConversationRecord
from orchestrator.web.pages.context import PageContext, Viewer
from orchestrator.web.pages.conversations import LISTED, by_id
from orchestrator.web.pages.renderer import Access, CursorQuery, RangeQuery, TurnRenderer

AUDITED = 100
FILTERS = ("subject", "actor", "action", "conversation_id")


def router(pages: PageContext, renderer: TurnRenderer) -> APIRouter:
    routes = APIRouter()

    async def operator(request: Request) -> Viewer:
        if not (viewer := await pages.viewer(request)).is_operator:
            raise Forbidden(f"This page needs the role {pages.api.settings.agent_operator_role}.")
        return viewer

    async def admit(request: Request, key: str, outcome: str | None = None) -> Access:
        viewer = await operator(request)
        record = await by_id(pages, key, None)
        if outcome:
            # Before anything is shown: a visit that cannot be recorded does not happen.
            await pages.database.write(
                audit.record,
                "conversation",
                outcome,
                Caller(record.subject),
                by=viewer.caller,
                conversation_id=key,
            )
        return Access(record, viewer, False, f"/all/{key}", f"/all/{key}/events")

    @routes.get("/all")
    async def listing(request: Request, q: str = "", after: str = "") -> Response:
        """No titles: nothing that anyone said is shown without an entry in the trail."""
        viewer, q = await operator(request), _wanted(q)
        start = await by_id(pages, after, None) if after else None
        found = await pages.database.read(_search, q, start)
        return await pages.page(
            "everyone.html", viewer, q=q, found=found[:LISTED], has_more=len(found) > LISTED
        )

    @routes.get("/all/{key}")
    async def show(request: Request, key: str, turn_range: RangeQuery) -> Response:
        return await renderer.page(await admit(request, key, "viewed"), turn_range)

    @routes.get("/all/{key}/events")
    async def follow(request: Request, key: str, at: CursorQuery) -> Response:
        return renderer.stream(lambda: admit(request, key, "followed"), at, lambda: admit(request, key))

    @routes.get("/audit")
    async def trail(request: Request, after: Annotated[int | None, Query(ge=0, lt=2**63)] = None) -> Response:
        viewer = await operator(request)
        given = {name: value for name in FILTERS if (value := _wanted(request.query_params.get(name, "")))}
        wanted = audit.Filter(
            subject=given.get("subject"),
            actor=given.get("actor"),
            action=given.get("action"),
            conversation_id=given.get("conversation_id"),
        )
        found = await pages.database.read(audit.entries, wanted, after, AUDITED + 1)
        return await pages.page(
            "audit.html", viewer, given=given, found=found[:AUDITED], has_more=len(found) > AUDITED
        )

    return routes


def _wanted(text: str) -> str:
    if not text.strip().isprintable():
        raise RequestError("Search for printable text.")
    return text.strip()


def _search(connection: Connection, q: str, start: ConversationRecord | None) -> list[ConversationRecord]:
    """By the id of a turn or a conversation, or else by subject."""
    turn = records.turn(connection, q)
    if one := records.conversation_by_id(connection, turn.conversation_id if turn else q):
        return [one]
    return records.conversations_of(connection, q or None, start, LISTED + 1)
