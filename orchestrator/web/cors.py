"""Lets pages on other origins call the API, with a token of their own. Cookies never count."""

from collections.abc import Collection

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

EXPOSED = ("content-disposition", "location", "retry-after", "www-authenticate", "x-should-retry")


class CrossOrigin:
    """CORS for every path but those that begin with one of `closed`."""

    def __init__(self, app: ASGIApp, origins: Collection[str], closed: tuple[str, ...]) -> None:
        self._app = app
        self._closed = closed
        self._cors = CORSMiddleware(
            app, origins, ["*"], ["*"], allow_private_network=True, expose_headers=EXPOSED
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._app if scope["path"].startswith(self._closed) else self._cors)(scope, receive, send)
