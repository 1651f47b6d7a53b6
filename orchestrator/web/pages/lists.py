"""The viewer's list of conversations and the operators' list of everyone's: search, rename and delete."""

import secrets
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from orchestrator.conversations.lists import (
    MAX_QUERY_CHARS,
    TITLE_CHARS,
    WEB,
    Listing,
    Lists,
    Scope,
    as_one_line,
)
from orchestrator.conversations.values import ConversationRecord
from orchestrator.conversations.views import page_path
from orchestrator.errors import NotFound, RequestError
from orchestrator.keys import derived
from orchestrator.web.pages.context import CurrentViewer, PageContext, PostedForm, Viewer
from orchestrator.web.pages.conversations import LISTED
from orchestrator.web.pages.renderer import SHOWN_CHARS, TURNS_ON_A_PAGE

TURNS_AFTER = 10
"""How many turns follow an older one on the page that opens at it."""


class ListQuery(BaseModel):
    q: str = ""
    waiting: bool = False
    only: str = ""
    """The one conversation to search."""
    subject: str = ""
    words: bool = False
    """Whether `q` is words to find, even if it is also a subject."""
    after: str = ""
    deleted: str = ""

    def link(self, **changed: object) -> str:
        """The first page of this list, with these changes."""
        fields = self.model_dump(exclude={"after", "deleted"}) | changed
        return f"?{urlencode({name: 1 if each is True else each for name, each in fields.items() if each})}"

    def cleaned(self) -> "ListQuery":
        if not (self.only + self.subject).isprintable():
            raise RequestError("A subject and a conversation's id are printable text.")
        return self.model_copy(update={"q": as_one_line(self.q)})


Asked = Annotated[ListQuery, Query()]


def turn_link(path: str, record: ConversationRecord, number: int, anchor: str, chars: int = 0) -> str:
    """A link that opens a conversation at a turn, or at a wait in it. A long turn is opened whole."""
    if chars > SHOWN_CHARS:
        span = f"turn={number}"
    elif number > record.turn_count - TURNS_ON_A_PAGE + TURNS_AFTER:
        return path if record.turn_count == 1 else f"{path}#{anchor}"
    else:
        span = f"before={number + TURNS_AFTER + 1}"
    return f"{path}{'&' if '?' in path else '?'}{span}#{anchor}"


def router(pages: PageContext, lists: Lists) -> APIRouter:
    routes = APIRouter()

    async def show(template: str, viewer: Viewer, asked: ListQuery, found: Listing, **more: Any) -> Response:
        more |= {"turn_link": turn_link, "longest": MAX_QUERY_CHARS}
        return await pages.page(
            template, viewer, 400 if found.problem else 200, asked=asked, found=found, **more
        )

    @routes.get("/")
    async def own(viewer: CurrentViewer, asked: Asked) -> Response:
        asked = asked.cleaned()
        found = await lists.own(viewer.caller, asked.q, asked.after, asked.waiting, asked.only or None)
        new = {"session_id": WEB + secrets.token_hex(6), "nonce": secrets.token_hex(16)}
        return await show("conversations.html", viewer, asked, found, **new)

    @routes.get("/all")
    async def everyones(viewer: CurrentViewer, asked: Asked) -> Response:
        pages.require_operator(viewer)
        asked = asked.cleaned()
        may_be_subject = asked.q and not (asked.words or asked.subject or asked.only)
        if was_subject := may_be_subject and await lists.is_subject(asked.q):
            asked = asked.model_copy(update={"subject": asked.q, "q": ""})
        scope = Scope(asked.subject or None, asked.waiting, asked.only or None)
        found = await lists.for_operator(viewer.caller, scope, asked.q, asked.after)
        return await show("everyone.html", viewer, asked, found, was_subject=was_subject)

    async def about(template: str, viewer: Viewer, key: str, **more: Any) -> Response:
        record = await pages.conversations.by_id(key, viewer.caller.subject)
        title = (await pages.conversations.titles([record])).get(key, "")
        return await pages.page(template, viewer, record=record, title=title, **more)

    @routes.get("/own/{key}/rename")
    async def ask_title(viewer: CurrentViewer, key: str, listed: bool = False) -> Response:
        return await about("rename.html", viewer, key, listed=listed, longest=TITLE_CHARS)

    @routes.post("/own/{key}/rename")
    async def rename(viewer: CurrentViewer, key: str, fields: PostedForm) -> Response:
        record = await lists.rename(viewer.caller, key, fields.get("title", ""))
        return pages.redirect("/" if fields.get("listed") else page_path(record.session_id))

    @routes.get("/own/{key}/delete")
    async def confirm(
        viewer: CurrentViewer, key: str, listed: bool = False, changed: bool = False
    ) -> Response:
        preview, schedules = await lists.delete_preview(viewer.caller, key)
        ending = {"preview": preview, "schedules": schedules, "shares": await pages.shares.of(key)}
        form = {"listed": listed, "changed": changed, "shown": derived(viewer.sign_in, key)}
        return await about("delete.html", viewer, key, most=LISTED, **ending, **form)

    @routes.post("/own/{key}/delete")
    async def delete(viewer: CurrentViewer, key: str, fields: PostedForm) -> Response:
        try:
            is_gone = await lists.delete_if_agreed(viewer.caller, key, fields.get("agreed", ""))
        except NotFound:
            # The second half of a double click: it was this viewer's when the form was made.
            if fields.get("shown") != derived(viewer.sign_in, key):
                raise
            is_gone = True
        if is_gone is None:
            return pages.redirect(f"/own/{key}/delete", changed="1")
        return pages.redirect("/", deleted="yes" if is_gone else "undoing")

    return routes
