"""Where the links to files lead. A browser, a program and a user of Open WebUI each prove themselves."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from orchestrator.errors import Unauthenticated
from orchestrator.web.downloads import download
from orchestrator.web.pages.context import PageContext

# It is opened, or shown as an image, from a sandboxed frame on another site.
_FROM_ANYWHERE = {"cross-origin-opener-policy": "unsafe-none", "cross-origin-resource-policy": "cross-origin"}


def router(pages: PageContext) -> APIRouter:
    routes, files = APIRouter(), pages.conversations.files

    @routes.get("/files/{file_id}")
    async def for_its_owner(request: Request, file_id: str) -> Response:
        has_token = request.headers.get("authorization", "").lower().startswith("bearer ")
        # A proxy may add a token of its own to a browser's requests.
        if pages.cookie(request, "sign_in") or not has_token:
            caller = (await pages.viewer(request)).caller
        else:
            try:
                caller = await pages.api.identity.resolve(request.headers)
            except Unauthenticated as error:  # A program would save the sign-in page as the file.
                return JSONResponse({"error": str(error)}, error.status, error.headers)
        return download(*await files.read(caller, file_id))

    @routes.get("/files/{file_id}/{signature}")
    async def for_its_holder(file_id: str, signature: str) -> Response:
        response = download(*await files.read_signed(file_id, signature))
        response.headers.update(_FROM_ANYWHERE)
        return response

    return routes
