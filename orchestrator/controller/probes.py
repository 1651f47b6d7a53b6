"""The controller's `/healthz` and `/readyz`, for a kubelet's probes."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web

from orchestrator.errors import SetupError

Faults = Callable[[], list[str]]


@asynccontextmanager
async def serve_probes(port: int, stalled: Faults, unready: Faults) -> AsyncIterator[None]:
    app = web.Application()
    app.router.add_get("/healthz", partial(_answer, stalled))
    app.router.add_get("/readyz", partial(_answer, unready))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, port=port).start()
        except OSError as error:
            cause = f"Cannot listen on port {port}: {error.strerror}"
            raise SetupError(f"{cause}. Set AGENT_CONTROLLER_HEALTH_PORT to a free one.") from None
        yield
    finally:
        await runner.cleanup()


async def _answer(faults: Faults, _: web.Request) -> web.Response:
    found = faults()
    return web.Response(text="\n".join(found or ["ok"]), status=503 if found else 200)
