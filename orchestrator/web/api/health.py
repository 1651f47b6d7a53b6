"""`/healthz` and `/readyz`."""

import asyncio
from collections.abc import Mapping

from fastapi import APIRouter, Response
from pydantic import BaseModel

from orchestrator.errors import RequestError
from orchestrator.health import CHECK_SECONDS, Check


class Health(BaseModel):
    status: str
    checks: dict[str, str] = {}


def router(checks: Mapping[str, Check]) -> APIRouter:
    routes = APIRouter(tags=["health"])

    @routes.get("/healthz")
    async def healthz() -> Health:
        """Check that the process is alive."""
        return Health(status="ok")

    @routes.get("/readyz", responses={503: {"model": Health}})
    async def readyz(response: Response, only: str | None = None) -> Health:
        """Check that each dependency answers. `only=store` asks just whether turns can be accepted."""
        names = list(checks if only is None else dict.fromkeys(only.split(",")))
        if not all(name in checks for name in names):
            # A misspelt probe would pass for ever.
            raise RequestError(f"only: the checks are {', '.join(checks)}.", param="only")
        answers = await asyncio.gather(
            *(asyncio.wait_for(checks[name](), CHECK_SECONDS) for name in names), return_exceptions=True
        )
        states = {
            name: "ok" if answer is True else "down" for name, answer in zip(names, answers, strict=True)
        }
        ready = "down" not in states.values()
        response.status_code = 200 if ready else 503
        return Health(status="ok" if ready else "degraded", checks=states)

    return routes
