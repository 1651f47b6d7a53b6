"""The viewer's linked accounts."""

from urllib.parse import urlsplit

from fastapi import APIRouter, Response

from orchestrator.accounts.service import Accounts, LinkPrompt
from orchestrator.catalog.snapshot import catalog_for
from orchestrator.errors import NotFound, RequestError
from orchestrator.settings.accounts import CALLBACK_PATH
from orchestrator.web.pages.context import CurrentViewer, PageContext, PostedForm, Viewer

BROWSER_COOKIE = "link-browser"
LISTED = 50


def router(pages: PageContext, accounts: Accounts) -> APIRouter:
    routes = APIRouter()

    async def page(viewer: Viewer, failure: RequestError | None = None) -> Response:
        found = await accounts.checked(viewer.caller)
        visible = (await catalog_for(pages.api.catalog, viewer.caller)).visible(viewer.caller.roles)
        uses = {
            each.provider: [e.name for e in visible if each.provider in getattr(e, "identity_providers", ())]
            for each in found
        }
        calls = await accounts.waiting(viewer.caller, LISTED)
        waiting = {
            name: [
                (wait, session) for wait, session in calls if name in {link.provider for link in wait.links}
            ]
            for name in uses
        }
        idle = [
            each
            for each in found
            if not (each.linked or each.flows or uses[each.provider] or waiting[each.provider])
        ]
        status = failure.status if failure else 200
        return await pages.page(
            "accounts.html",
            viewer,
            status,
            accounts=sorted(found, key=lambda each: not waiting[each.provider]),
            uses=uses,
            waiting=waiting,
            idle=idle,
            failure=failure,
        )

    @routes.get("/accounts")
    async def show(viewer: CurrentViewer) -> Response:
        return await page(viewer)

    @routes.post("/accounts/{provider}")
    async def change(viewer: CurrentViewer, fields: PostedForm, provider: str) -> Response:
        caller = viewer.caller
        try:
            match fields.get("do"):
                case "paste":
                    await accounts.paste(caller, provider, fields.get("token", ""))
                case "confirm":
                    await accounts.confirm(caller, provider, fields.get("code", "").strip())
                case "unlink":
                    await accounts.unlink(caller, provider)
                case "cancel":
                    await accounts.cancel(caller, provider)
                case "device":
                    await accounts.start(caller, provider, "device", sign_in=viewer.sign_in)
                case "authcode":
                    prompt = await accounts.start(caller, provider, "authcode", sign_in=viewer.sign_in)
                    # The policy lets no form lead to another site, so a page stands between.
                    response = await pages.page("leaving.html", viewer, provider=provider, url=prompt.url)
                    _remember_browser(response, prompt, pages.api.settings.public_url)
                    return response
                case _:
                    raise NotFound("There is no such action.")
        except RequestError as error:
            return await page(viewer, error)
        return pages.redirect("/accounts")

    return routes


def _remember_browser(response: Response, prompt: LinkPrompt, public_url: str) -> None:
    """Mark the browser in which a signed-in user began a flow, so that its return needs no confirmation."""
    if prompt.cookie:
        callback = urlsplit(public_url + CALLBACK_PATH)
        secure = callback.scheme == "https"
        response.set_cookie(BROWSER_COOKIE, prompt.cookie, path=callback.path, httponly=True, secure=secure)
