"""Logs, metrics and traces. Tracing and its exporter load only if a receiver is set."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, ProcessCollector, disable_created_metrics, generate_latest

from orchestrator.app.services import Parts
from orchestrator.settings.observability import TraceSettings
from orchestrator.telemetry.gauges import read_gauges
from orchestrator.telemetry.logs import set_up_logging
from orchestrator.telemetry.metrics import Metrics
from orchestrator.telemetry.requests import ObservedRequests
from orchestrator.telemetry.turns import ObservedModel, TurnObserver
from orchestrator.trace_context import traceparent

__all__ = ["router", "set_up_logging", "wire"]


def router(parts: Parts) -> APIRouter:
    """Served by `worker` too, but without the backlog, which is the same from everywhere."""
    routes = APIRouter(tags=["health"])

    @routes.get("/metrics")
    async def metrics() -> Response:
        gauges = await read_gauges(parts.checks, parts.database if parts.role == "serve" else None)
        body = generate_latest(parts.registry) + generate_latest(gauges)
        return Response(body, media_type=CONTENT_TYPE_LATEST)

    return routes


async def wire(parts: Parts) -> None:
    """Comes last, so that it can wrap `parts.model` and `parts.launcher`."""
    settings, tracing = TraceSettings.load(), None
    if settings.traces_url:
        from orchestrator.telemetry.tracing import TracedLauncher, Tracing

        tracing = Tracing(settings, parts.models.describe, parts.role)
        parts.resources.push_async_callback(tracing.close)
        parts.launcher = TracedLauncher(parts.launcher)
        parts.conversations.current_trace = traceparent
    disable_created_metrics()  # type: ignore[no-untyped-call]
    ProcessCollector(registry=parts.registry)
    metrics = Metrics(parts.registry, parts.settings.agent_engine if parts.role == "serve" else "temporal")
    parts.observer = TurnObserver(metrics, tracing)
    parts.model = ObservedModel(parts.model, parts.models.describe, metrics, tracing)
    parts.routes.append(lambda app, door: app.add_middleware(ObservedRequests, metrics, tracing))
