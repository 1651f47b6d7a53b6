"""Signing in, with a token or at the OIDC issuer, and signing out."""

import hmac
import math
import re
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote, unquote

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from orchestrator.errors import RequestError, Unauthenticated
from orchestrator.identity.sign_ins import Tokens, new_secret
from orchestrator.web.pages.context import PageContext, form_token

if TYPE_CHECKING:
    from orchestrator.web.pages.oidc import Issuer

OIDC_FLOW_SECONDS = 900
VISIT_SECONDS = 365 * 86400
Next = Annotated[str, Query(alias="next")]


def router(pages: PageContext, issuer: "Issuer | None") -> APIRouter:
    routes = APIRouter()

    async def form(request: Request, next_path: str, failure: RequestError | None = None) -> Response:
        secret = pages.cookie(request, "visit") or new_secret()
        response = await pages.page(
            "sign_in.html",
            None,
            failure.status if failure else 200,
            csrf=form_token(secret),
            next_path=next_path,
            failure=failure,
            has_issuer=issuer is not None,
        )
        pages.set_cookie(response, "visit", secret, VISIT_SECONDS)
        return response

    async def sign_in(request: Request, tokens: Tokens, next_path: str) -> Response:
        secret = await pages.sign_ins.open(tokens)
        if earlier := pages.cookie(request, "sign_in"):
            await pages.sign_ins.close(earlier)
        response = pages.redirect(_safe_path(next_path))
        pages.set_cookie(response, "sign_in", secret, math.ceil(pages.sign_ins.seconds))
        pages.set_cookie(response, "visit", pages.cookie(request, "visit") or new_secret(), VISIT_SECONDS)
        return response

    @routes.get("/sign-in")
    async def show(request: Request, next_path: Next = "/") -> Response:
        return await form(request, next_path)

    @routes.post("/sign-in")
    async def with_token(request: Request, next_path: Next = "/") -> Response:
        token = (await pages.form(request, "visit")).get("token", "").strip().removeprefix("Bearer ")
        try:
            if not token:
                raise Unauthenticated("Paste your token.")
            return await sign_in(request, Tokens(token), next_path)
        except RequestError as error:
            return await form(request, next_path, error)

    @routes.post("/sign-out")
    async def sign_out(request: Request) -> Response:
        # The token is not resolved, so that this works after it has lapsed, and while the issuer is down.
        response = pages.redirect("/sign-in")
        if secret := pages.cookie(request, "sign_in"):
            await pages.form(request, "sign_in", "visit")
            await pages.sign_ins.close(secret)
            pages.set_cookie(response, "sign_in", "", 0)
        return response

    if issuer is None:
        return routes

    @routes.get("/oidc/start")
    async def leave_for_issuer(request: Request, next_path: Next = "/") -> Response:
        secret = new_secret()
        try:
            response = RedirectResponse(await issuer.authorization_url(secret), 303)
        except RequestError as error:
            return await form(request, next_path, error)
        kept = f"{secret}.{quote(_safe_path(next_path), safe='')}"
        pages.set_cookie(response, "oidc", kept, OIDC_FLOW_SECONDS)
        return response

    @routes.get("/oidc/callback")
    async def return_from_issuer(
        request: Request, state: str = "", code: str = "", error: str = ""
    ) -> Response:
        secret, _, next_path = (pages.cookie(request, "oidc") or "").partition(".")
        next_path = unquote(next_path)
        try:
            if not secret or not hmac.compare_digest(state.encode(), issuer.state(secret).encode()):
                raise RequestError("That sign-in took too long, or began in another browser. Try again.")
            if not code:
                raise Unauthenticated(f"The identity provider did not sign you in ({error[:80]}).")
            response = await sign_in(request, await issuer.redeem(code, secret), next_path)
        except RequestError as failure:
            return await form(request, next_path, failure)
        pages.set_cookie(response, "oidc", "", 0)
        return response

    return routes


def _safe_path(path: str) -> str:
    """A path to put after our own root, where it cannot name another host, and that does not climb out."""
    plain = re.fullmatch(r"/[!-\[\]-~]*", path)
    return path if plain and ".." not in re.split(r"[/?#]", path.lower().replace("%2e", ".")) else "/"
