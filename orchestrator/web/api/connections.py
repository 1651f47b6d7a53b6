"""`/connections`: the caller's linked accounts, and the page to which a provider sends a browser back."""

from html import escape
from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BaseModel, Field

from orchestrator.accounts.instructions import PAGE
from orchestrator.accounts.linking import CALLBACK_PATH, CONFIRM_SECONDS, Returned
from orchestrator.accounts.providers import FlowKind
from orchestrator.accounts.service import Accounts
from orchestrator.accounts.views import AccountView, LinkPrompt
from orchestrator.errors import RequestError
from orchestrator.web.context import ApiContext

COOKIE = "link-browser"
_PRIVATE = {
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
}


class AccountList(BaseModel):
    data: list[AccountView]


class PastedToken(BaseModel):
    token: str = Field(repr=False)


class LinkRequest(BaseModel):
    flow: FlowKind | None = None


class Confirmation(BaseModel):
    code: str


def remember_browser(response: Response, prompt: LinkPrompt, public_url: str) -> None:
    """Marks the browser in which a signed-in user began a flow, so that its return needs no confirmation."""
    if prompt.cookie:
        callback = urlsplit(public_url + CALLBACK_PATH)
        secure = callback.scheme == "https"
        response.set_cookie(COOKIE, prompt.cookie, path=callback.path, httponly=True, secure=secure)


def router(api: ApiContext, accounts: Accounts) -> APIRouter:
    routes = APIRouter(tags=["connections"])

    @routes.get("/connections", response_model_exclude_none=True)
    async def list_connections(request: Request) -> AccountList:
        """The accounts that the caller has linked. A credential is never returned."""
        every = await accounts.list(await api.caller(request))
        return AccountList(data=[account for account in every if account.linked])

    @routes.get(CALLBACK_PATH, include_in_schema=False)
    async def come_back(request: Request, state: str = "", code: str = "", error: str = "") -> Response:
        try:
            returned = await accounts.come_back(state, code, error, request.cookies.get(COOKIE, ""))
        except RequestError as refusal:
            return _page("Nothing was linked", f"<p>{escape(str(refusal))}</p>", refusal.status)
        if returned.confirmation:
            return _page("One more step", _how_to_confirm(returned))
        if returned.flow.cookie:
            return RedirectResponse(api.settings.public_url + PAGE, 303, _PRIVATE)
        return _page("Linked", "<p>What was waiting now goes on by itself. You can close this page.</p>")

    @routes.put("/connections/{provider}", response_model_exclude_none=True)
    async def paste_token(request: Request, provider: str) -> AccountView:
        """Link an account by its token, in place of any earlier link."""
        caller = await api.caller(request)
        pasted, _ = await api.body(request, PastedToken)
        return await accounts.paste(caller, provider, pasted.token)

    @routes.delete("/connections/{provider}", response_model_exclude_none=True)
    async def unlink(request: Request, provider: str) -> AccountView:
        return await accounts.unlink(await api.caller(request), provider)

    @routes.post("/connections/{provider}/link", response_model_exclude_none=True)
    async def start_flow(request: Request, provider: str) -> LinkPrompt:
        """Begin an OAuth flow, or give the one that is open."""
        caller = await api.caller(request)
        asked, _ = await api.body(request, LinkRequest)
        return await accounts.start(caller, provider, asked.flow)

    @routes.post("/connections/{provider}/confirm", response_model_exclude_none=True)
    async def confirm(request: Request, provider: str) -> AccountView:
        """Finish an authorization code flow, with the code that the browser was shown."""
        caller = await api.caller(request)
        confirmation, _ = await api.body(request, Confirmation)
        return await accounts.confirm(caller, provider, confirmation.code)

    return routes


def _how_to_confirm(returned: Returned) -> str:
    flow = returned.flow
    account = escape(f"{flow.provider} account {flow.login or ''}".strip())
    return (
        f"<p>To finish linking the {account} to <b>{escape(flow.caller.sender or flow.caller.subject)}</b>, "
        "send this code as your next message in the conversation where you were asked, within "
        f"{CONFIRM_SECONDS // 60} minutes:</p><p><code>{returned.confirmation}</code></p>"
        "<p><b>If someone else sent you here, close this page and give the code to nobody.</b> "
        "With it, they could act as you.</p>"
    )


def _page(title: str, body: str, status: int = 200) -> Response:
    head = f'<meta name="viewport" content="width=device-width"><title>{title}</title>'
    return HTMLResponse(f'<!doctype html><html lang="en">{head}<h1>{title}</h1>{body}', status, _PRIVATE)
