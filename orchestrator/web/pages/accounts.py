"""The viewer's linked accounts."""

from fastapi import APIRouter, Response

from orchestrator.accounts.service import Accounts
from orchestrator.catalog.snapshot import catalog_for
from orchestrator.errors import NotFound, RequestError
from orchestrator.web.api.connections import remember_browser
from orchestrator.web.pages.context import CurrentViewer, PageContext, PostedForm, Viewer


def router(pages: PageContext, accounts: Accounts) -> APIRouter:
    routes = APIRouter()

    async def page(viewer: Viewer, failure: RequestError | None = None) -> Response:
        found = await accounts.list(viewer.caller)
        visible = (await catalog_for(pages.api.catalog, viewer.caller)).visible(viewer.caller.roles)
        uses = {
            each.provider: [e.name for e in visible if each.provider in getattr(e, "identity_providers", ())]
            for each in found
        }
        idle = [each for each in found if not (each.linked or each.flows or uses[each.provider])]
        status = failure.status if failure else 200
        return await pages.page(
            "accounts.html", viewer, status, accounts=found, uses=uses, idle=idle, failure=failure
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
                case "device":
                    await accounts.start(caller, provider, "device", sign_in=viewer.sign_in)
                case "authcode":
                    prompt = await accounts.start(caller, provider, "authcode", sign_in=viewer.sign_in)
                    # The policy lets no form lead to another site, so a page stands between.
                    response = await pages.page("leaving.html", viewer, provider=provider, url=prompt.url)
                    remember_browser(response, prompt, pages.api.settings.public_url)
                    return response
                case _:
                    raise NotFound("There is no such action.")
        except RequestError as error:
            return await page(viewer, error)
        return pages.redirect("/accounts")

    return routes
