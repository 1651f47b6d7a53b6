"""What every page needs: who is looking, what they posted, and a way to answer."""

import asyncio
import hmac
from dataclasses import dataclass
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, urlencode, urlsplit

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from engines.loop.values import Caller
from orchestrator.conversations.sharing import Shares
from orchestrator.conversations.views import page_path
from orchestrator.errors import Forbidden, RequestError, Unauthenticated
from orchestrator.identity.sign_ins import SignIns
from orchestrator.keys import derived, digest_of
from orchestrator.web.context import MAX_FORM_BYTES, ApiContext, read_body
from orchestrator.web.pages import names, text

PREFIX = "/sessions"
MAX_FIELDS = 50
MAX_COUNTED = 99

Cookie = Literal["sign_in", "visit", "oidc"]


@dataclass(frozen=True, slots=True)
class Viewer:
    caller: Caller
    form_token: str
    is_operator: bool
    sign_in: str
    """The digest by which the store knows this sign-in."""


class PageContext:
    def __init__(self, api: ApiContext, sign_ins: SignIns, shares: Shares) -> None:
        self.api = api
        self.sign_ins = sign_ins
        self.conversations = api.conversations
        self.shares = shares
        self.url = api.settings.public_url + PREFIX
        self.root = urlsplit(self.url).path
        """The pages' path, including any under which a proxy serves us."""
        self._secure = self.url.startswith("https:")
        self._templates = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.filters.update(text.filters(), named=names.mark)
        self._templates.globals.update(root=self.root, page_path=page_path)

    async def viewer(self, request: Request) -> Viewer:
        """The signed-in viewer, resolved anew each time, so that no page outlives its token or roles."""
        if not (secret := self.cookie(request, "sign_in")):
            raise Unauthenticated("You are not signed in.")
        caller = await self.sign_ins.caller(secret)
        # It passes for either cookie. The visit outlasts the sign-in, so an older tab can still sign out.
        token = ".".join(form_token(each) for each in (secret, self.cookie(request, "visit")) if each)
        is_operator = self.api.settings.agent_operator_role in caller.roles
        viewer = Viewer(caller, token, is_operator, digest_of(secret))
        request.state.viewer = viewer
        return viewer

    async def form(self, request: Request, *cookies: Cookie) -> dict[str, str]:
        """The fields of a form that was served to the holder of one of these cookies."""
        if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
            raise Forbidden("That form was sent from another site, so nothing was done.")
        most = min(MAX_FORM_BYTES, self.api.settings.agent_max_body_bytes)
        try:
            sent = (await read_body(request, most)).decode()
            fields = dict(parse_qsl(sent, errors="strict", max_num_fields=MAX_FIELDS))
        except ValueError:
            raise RequestError("The form could not be read.") from None
        # A browser sends each line break as CRLF, whatever was typed.
        fields = {name: value.replace("\r\n", "\n") for name, value in fields.items()}
        request.state.unsent = fields.get("text")
        if "sign_in" in cookies and not self.cookie(request, "sign_in"):
            raise Unauthenticated("You are not signed in.")
        given = fields.get("csrf", "").encode().split(b".", 1)
        good = [form_token(secret).encode() for each in cookies if (secret := self.cookie(request, each))]
        if not any(hmac.compare_digest(part, token) for part in given for token in good):
            raise Forbidden(
                "That form is out of date, or cookies are blocked. Reload the page and try again."
            )
        return fields

    async def render(self, template: str, **context: Any) -> Markup:
        # A long conversation takes a while to lay out, and turns are being streamed meanwhile.
        html = await asyncio.to_thread(lambda: self._templates.get_template(template).render(context))
        # The error may be that the store is down.
        return await names.with_names(html, None if template == "error.html" else self.api.people)

    async def page(self, template: str, viewer: Viewer | None, status: int = 200, **context: Any) -> Response:
        if viewer and "approval_count" not in context:
            context["approval_count"] = await self.approval_count(viewer)
            if viewer.is_operator:
                context["queue_count"] = _badge((await self.api.takeovers.size(viewer.caller)).total)
        return HTMLResponse(await self.render(template, viewer=viewer, **context), status)

    async def approval_count(self, viewer: Viewer) -> str:
        """The number on the inbox's tab, or nothing."""
        return _badge(len(await self.conversations.approvals.open_for(viewer.caller, MAX_COUNTED + 1)))

    def require_operator(self, viewer: Viewer) -> None:
        if not viewer.is_operator:
            raise Forbidden(f"This page needs the role {self.api.settings.agent_operator_role}.")

    def redirect(self, path: str, **query: str) -> Response:
        return RedirectResponse(self.root + path + (f"?{urlencode(query)}" if query else ""), 303)

    def cookie(self, request: Request, cookie: Cookie) -> str | None:
        return request.cookies.get(self._name(cookie))

    def set_cookie(self, response: Response, cookie: Cookie, value: str, seconds: int | None = None) -> None:
        # Lax, so that a link in a notification arrives signed in.
        response.set_cookie(
            self._name(cookie), value, seconds, secure=self._secure, httponly=True, samesite="lax"
        )

    def _name(self, cookie: Cookie) -> str:
        # The prefix keeps a sibling domain from planting one.
        return f"{'__Host-' if self._secure else ''}orchestrator_{cookie}"


def _badge(count: int) -> str:
    return f"{MAX_COUNTED}+" if count > MAX_COUNTED else str(count or "")


async def _posted_form(request: Request) -> dict[str, str]:
    pages: PageContext = request.app.state.pages
    return {} if request.method == "GET" else await pages.form(request, "sign_in")


PostedForm = Annotated[dict[str, str], Depends(_posted_form)]


async def signed_in(request: Request, _: PostedForm) -> Viewer:
    """Authenticate a page. It depends on the form, so that no post escapes the check of its CSRF token."""
    pages: PageContext = request.app.state.pages
    return await pages.viewer(request)


CurrentViewer = Annotated[Viewer, Depends(signed_in)]


def form_token(secret: str) -> str:
    return derived(secret, "form")
