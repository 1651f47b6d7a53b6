"""`/connections`: the caller's linked accounts, and the page to which a provider sends a browser back."""

from html import escape
from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import BaseModel, Field

from engines.loop.values import Json
from orchestrator.accounts.linking import CONFIRM_SECONDS, PAGE, CallbackResult
from orchestrator.accounts.providers import FlowKind
from orchestrator.accounts.service import Accounts, AccountView, LinkPrompt
from orchestrator.errors import RequestError
from orchestrator.settings.accounts import CALLBACK_PATH, CLIENT_METADATA_PATH, CLIENT_NAME
from orchestrator.web.context import CurrentCaller, JsonBody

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
    """Mark the browser in which a signed-in user began a flow, so that its return needs no confirmation."""
    if prompt.cookie:
        callback = urlsplit(public_url + CALLBACK_PATH)
        secure = callback.scheme == "https"
        response.set_cookie(COOKIE, prompt.cookie, path=callback.path, httponly=True, secure=secure)


def router(accounts: Accounts) -> APIRouter:
    routes = APIRouter(tags=["connections"])

    @routes.get("/connections", response_model_exclude_none=True)
    async def list_connections(caller: CurrentCaller) -> AccountList:
        """The accounts that the caller has linked. A credential is never returned."""
        every = await accounts.list(caller)
        return AccountList(data=[account for account in every if account.linked])

    @routes.put("/connections/{provider}", response_model_exclude_none=True)
    async def paste_token(caller: CurrentCaller, pasted: JsonBody[PastedToken], provider: str) -> AccountView:
        """Link an account by its token, in place of any earlier link."""
        return await accounts.paste(caller, provider, pasted.token)

    @routes.delete("/connections/{provider}", response_model_exclude_none=True)
    async def unlink(caller: CurrentCaller, provider: str) -> AccountView:
        return await accounts.unlink(caller, provider)

    @routes.post("/connections/{provider}/link", response_model_exclude_none=True)
    async def start_flow(caller: CurrentCaller, asked: JsonBody[LinkRequest], provider: str) -> LinkPrompt:
        """Begin an OAuth flow, or give the one that is open."""
        return await accounts.start(caller, provider, asked.flow)

    @routes.post("/connections/{provider}/confirm", response_model_exclude_none=True)
    async def confirm(
        caller: CurrentCaller, confirmation: JsonBody[Confirmation], provider: str
    ) -> AccountView:
        """Finish an authorization code flow, with the code that the browser was shown."""
        return await accounts.confirm(caller, provider, confirmation.code)

    return routes


def oauth_return(accounts: Accounts, public_url: str) -> APIRouter:
    routes = APIRouter()

    @routes.get(CLIENT_METADATA_PATH, include_in_schema=False)
    async def client_metadata() -> Json:
        """This service as an OAuth client. An authorization server that takes the URL as an ID reads it."""
        return {
            "client_id": public_url + CLIENT_METADATA_PATH,
            "client_name": CLIENT_NAME,
            "redirect_uris": [f"{public_url}{CALLBACK_PATH}/cimd"],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": "none",
        }

    @routes.get(CALLBACK_PATH, include_in_schema=False)
    @routes.get(CALLBACK_PATH + "/{issuer_hash}", include_in_schema=False)
    async def come_back(
        request: Request, state: str = "", code: str = "", error: str = "", iss: str | None = None
    ) -> Response:
        # From the path alone: a query's parameter of that name is for anyone to write.
        cookie, issuer_hash = request.cookies.get(COOKIE, ""), request.path_params.get("issuer_hash", "")
        try:
            result = await accounts.handle_callback(state, code, error, cookie, issuer_hash, iss)
        except RequestError as refusal:
            return _page("Nothing was linked", f"<p>{escape(str(refusal))}</p>", refusal.status)
        if result.confirmation:
            return _page("One more step", _how_to_confirm(result))
        if result.flow.cookie:
            return RedirectResponse(public_url + PAGE, 303, _PRIVATE)
        return _page("Linked", "<p>What was waiting now goes on by itself. You can close this page.</p>")

    return routes


def _how_to_confirm(result: CallbackResult) -> str:
    flow = result.flow
    account = escape(f"{flow.provider} account {flow.login or ''}".strip())
    return (
        f"<p>To finish linking the {account} to <b>{escape(flow.caller.sender or flow.caller.subject)}</b>, "
        "send this code as your next message in the conversation where you were asked, within "
        f"{CONFIRM_SECONDS // 60} minutes:</p><p><code>{result.confirmation}</code></p>"
        "<p><b>If someone else sent you here, close this page and give the code to nobody.</b> "
        "With it, they could act as you.</p>"
    )


def _page(title: str, body: str, status: int = 200) -> Response:
    head = f'<meta name="viewport" content="width=device-width"><title>{title}</title>'
    return HTMLResponse(f'<!doctype html><html lang="en">{head}<h1>{title}</h1>{body}', status, _PRIVATE)
