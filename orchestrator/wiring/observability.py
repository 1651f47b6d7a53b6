"""Logs and metrics."""

import logging

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from orchestrator.wiring.parts import Parts


def set_up_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s", level=logging.WARNING)
    for package in ("orchestrator", "engines", "bridge"):
        logging.getLogger(package).setLevel(logging.INFO)


def router(parts: Parts) -> APIRouter:
    """Served by `worker` too."""
    routes = APIRouter(tags=["health"])

    @routes.get("/metrics")
    async def metrics() -> Response:
        return Response(generate_latest(parts.registry), media_type=CONTENT_TYPE_LATEST)

    return routes


async def wire(parts: Parts) -> None:
    """Comes last, so that it can wrap `parts.model` and `parts.launcher`."""
