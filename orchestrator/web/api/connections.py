"""`/connections`: the caller's linked accounts, and this service's description as an OAuth client."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from engines.loop.values import Json
from orchestrator.accounts.providers import FlowKind
from orchestrator.accounts.service import Accounts, AccountView, LinkPrompt
from orchestrator.settings.accounts import CALLBACK_PATH, CLIENT_METADATA_PATH, CLIENT_NAME
from orchestrator.web.context import CurrentCaller, JsonBody


class AccountList(BaseModel):
    data: list[AccountView]


class PastedToken(BaseModel):
    token: str = Field(repr=False)


class LinkRequest(BaseModel):
    flow: FlowKind | None = None


class Confirmation(BaseModel):
    code: str


def router(accounts: Accounts) -> APIRouter:
    routes = APIRouter(tags=["connections"])

    @routes.get("/connections", response_model_exclude_none=True)
    async def list_connections(caller: CurrentCaller) -> AccountList:
        """The accounts that the caller has linked. A credential is never returned."""
        every = await accounts.list(caller)
        return AccountList(data=[account for account in every if account.linked or account.error])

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


def oauth_client(public_url: str) -> APIRouter:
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

    return routes
