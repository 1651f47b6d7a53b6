"""The page to which an account's provider sends a browser back. Its visitor need not be signed in."""

from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response

from engines.ports import StoreUnavailable
from orchestrator.accounts.linking import CONFIRM_SECONDS
from orchestrator.accounts.service import Accounts
from orchestrator.errors import RequestError
from orchestrator.settings.accounts import CALLBACK_PATH
from orchestrator.web.pages.accounts import BROWSER_COOKIE
from orchestrator.web.pages.app import HEADERS
from orchestrator.web.pages.context import PageContext


def router(pages: PageContext, accounts: Accounts) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    async def page(request: Request, status: int, **context: Any) -> Response:
        # The flow is spent, so nothing that is wrong with a sign-in may keep its outcome from being shown.
        with suppress(RequestError, StoreUnavailable):
            return await pages.page("link_callback.html", await pages.viewer(request), status, **context)
        return await pages.page("link_callback.html", None, status, **context)

    @routes.get(CALLBACK_PATH)
    @routes.get(CALLBACK_PATH + "/{issuer_hash}")
    async def come_back(
        request: Request, state: str = "", code: str = "", error: str = "", iss: str | None = None
    ) -> Response:
        cookie = request.cookies.get(BROWSER_COOKIE, "")
        # From the path alone: a query's parameter of that name is for anyone to write.
        issuer_hash = request.path_params.get("issuer_hash", "")
        try:
            result = await accounts.handle_callback(state, code, error, cookie, issuer_hash, iss)
        except RequestError as refusal:
            response = await page(request, refusal.status, result=None, refusal=refusal)
        else:
            if result.flow.cookie and not result.confirmation:
                response = pages.redirect("/accounts")
            else:
                response = await page(request, 200, result=result, seconds=CONFIRM_SECONDS)
        response.headers.update(HEADERS | {"cache-control": "no-store"})
        return response

    return routes
