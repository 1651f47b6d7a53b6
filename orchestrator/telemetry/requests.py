"""Counts, logs and traces each request under its route's template.

FastAPI's own telemetry stays off: it records the path and the query, which hold share links' secrets
and users' words.
"""

import logging
import time
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from fastapi.telemetry import TelemetryConfig
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orchestrator.telemetry.metrics import OTHER, Metrics

if TYPE_CHECKING:
    from orchestrator.telemetry.tracing import Tracing

log = logging.getLogger(__name__)

NO_TELEMETRY: TelemetryConfig = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
PROBES = frozenset({"/healthz", "/readyz", "/metrics"})


class ObservedRequests:
    def __init__(self, app: ASGIApp, metrics: Metrics, tracing: "Tracing | None") -> None:
        self._app = app
        self._metrics = metrics
        self._tracing = tracing

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in PROBES:
            return await self._app(scope, receive, send)
        method = scope["method"] if scope["method"] in METHODS else OTHER
        # An exception that passes through here is answered further out, with a 500.
        status, started = 500, time.perf_counter()

        async def note_status(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
            await send(message)

        traced: AbstractContextManager[None] = nullcontext()
        if self._tracing:
            traced = self._tracing.request(Headers(scope=scope), method, lambda: (_route_of(scope), status))
        with traced:
            try:
                await self._app(scope, receive, note_status)
            finally:
                route, seconds = _route_of(scope), time.perf_counter() - started
                self._metrics.requests.labels(method, route, status).inc()
                self._metrics.request_duration.labels(method, route).observe(seconds)
                log.debug("%s %s answered %d in %.3f s.", method, route, status, seconds)


def _route_of(scope: Scope) -> str:
    """Routing leaves the API route in the scope, and the mounts above it in `root_path`."""
    route, mounts = scope.get("route"), scope.get("root_path", "")
    if route is None:
        return f"{mounts}/{{path}}" if mounts else OTHER
    return f"{mounts}{route.path_format}"
