"""Lets pages on other origins call the API, with a token of their own. Cookies never count."""

from collections.abc import Collection

from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.errors import ServerErrorMiddleware
from starlette.types import ASGIApp, ExceptionHandler, Receive, Scope, Send

EXPOSED = ("content-disposition", "location", "retry-after", "www-authenticate", "x-should-retry")


class CrossOrigin:
    """CORS for every path but those that begin with one of `closed`."""

    def __init__(
        self, app: ASGIApp, origins: Collection[str], closed: tuple[str, ...], on_crash: ExceptionHandler
    ) -> None:
        self._app = app
        self._closed = closed
        # The app answers a crash outside all middleware, and a browser would hide that 500 from its page.
        answering = ServerErrorMiddleware(app, on_crash)
        self._cors = CORSMiddleware(
            answering, origins, ["*"], ["*"], allow_private_network=True, expose_headers=EXPOSED
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._app if scope["path"].startswith(self._closed) else self._cors)(scope, receive, send)
