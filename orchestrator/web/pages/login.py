"""Signing in, with a token or at the OIDC issuer, and signing out."""

import hmac
import math
import re
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote, unquote

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from orchestrator.errors import RequestError, Unauthenticated
from orchestrator.web.pages.sign_ins import Tokens, new_secret
from orchestrator.web.pages.site import Site, form_token

if TYPE_CHECKING:
    from orchestrator.web.pages.oidc import Issuer

AT_THE_ISSUER_SECONDS = 900
Next = Annotated[str, Query(alias="next")]


def router(site: Site, issuer: "Issuer | None") -> APIRouter:
    routes = APIRouter()

    async def form(request: Request, onward: str, trouble: RequestError | None = None) -> Response:
        secret = site.cookie(request, "visit") or new_secret()
        response = await site.page(
            "sign_in.html",
            None,
            trouble.status if trouble else 200,
            csrf=form_token(secret),
            onward=onward,
            trouble=trouble,
            has_issuer=issuer is not None,
        )
        site.set_cookie(response, "visit", secret)
        return response

    async def enter(request: Request, tokens: Tokens, onward: str) -> Response:
        secret = await site.sign_ins.open(tokens)
        if earlier := site.cookie(request, "sign_in"):
            await site.sign_ins.close(earlier)
        response = site.redirect(_within_site(onward))
        site.set_cookie(response, "sign_in", secret, math.ceil(site.sign_ins.seconds))
        return response

    @routes.get("/sign-in")
    async def show(request: Request, onward: Next = "/") -> Response:
        return await form(request, onward)

    @routes.post("/sign-in")
    async def with_token(request: Request, onward: Next = "/") -> Response:
        token = (await site.form(request, "visit")).get("token", "").strip().removeprefix("Bearer ")
        try:
            if not token:
                raise Unauthenticated("Paste your token.")
            return await enter(request, Tokens(token), onward)
        except RequestError as error:
            return await form(request, onward, error)

    @routes.post("/sign-out")
    async def sign_out(request: Request) -> Response:
        # The token is not resolved, so that this works after it has lapsed, and while the issuer is down.
        if secret := site.cookie(request, "sign_in"):
            await site.form(request, "sign_in")
            await site.sign_ins.close(secret)
        response = site.redirect("/sign-in")
        if secret:
            site.set_cookie(response, "sign_in", "", 0)
        return response

    if issuer is None:
        return routes

    @routes.get("/oidc/start")
    async def leave_for_issuer(request: Request, onward: Next = "/") -> Response:
        secret = new_secret()
        try:
            response = RedirectResponse(await issuer.authorization_url(secret), 303)
        except RequestError as error:
            return await form(request, onward, error)
        kept = f"{secret}.{quote(_within_site(onward), safe='')}"
        site.set_cookie(response, "oidc", kept, AT_THE_ISSUER_SECONDS)
        return response

    @routes.get("/oidc/callback")
    async def return_from_issuer(
        request: Request, state: str = "", code: str = "", error: str = ""
    ) -> Response:
        secret, _, onward = (site.cookie(request, "oidc") or "").partition(".")
        onward = unquote(onward)
        try:
            if not secret or not hmac.compare_digest(state.encode(), issuer.state(secret).encode()):
                raise RequestError("That sign-in took too long, or began in another browser. Try again.")
            if not code:
                raise Unauthenticated(f"The identity provider did not sign you in ({error[:80]}).")
            response = await enter(request, await issuer.redeem(code, secret), onward)
        except RequestError as trouble:
            return await form(request, onward, trouble)
        site.set_cookie(response, "oidc", "", 0)
        return response

    return routes


def _within_site(onward: str) -> str:
    """It is put after our own root, so it cannot name another host; this keeps it from climbing out."""
    plain = re.fullmatch(r"/[!-\[\]-~]*", onward)
    return onward if plain and ".." not in re.split(r"[/?#]", onward.lower().replace("%2e", ".")) else "/"
