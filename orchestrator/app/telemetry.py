"""Logs, metrics and traces. Tracing and its exporter load only if a receiver is set."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, ProcessCollector, disable_created_metrics, generate_latest

from orchestrator.app.services import Services
from orchestrator.settings.observability import TraceSettings
from orchestrator.telemetry.gauges import read_gauges
from orchestrator.telemetry.logs import set_up_logging
from orchestrator.telemetry.metrics import Metrics
from orchestrator.telemetry.requests import ObservedRequests
from orchestrator.telemetry.turns import ObservedModel, TurnObserver
from orchestrator.trace_context import traceparent

__all__ = ["router", "set_up_logging", "wire"]


def router(services: Services) -> APIRouter:
    """Served by `worker` too, but without the backlog, which is the same from everywhere."""
    routes = APIRouter(tags=["health"])

    @routes.get("/metrics")
    async def metrics() -> Response:
        gauges = await read_gauges(services.checks, services.database if services.role == "serve" else None)
        body = generate_latest(services.registry) + generate_latest(gauges)
        return Response(body, media_type=CONTENT_TYPE_LATEST)

    return routes


async def wire(services: Services) -> None:
    """Comes last, so that it can wrap `services.model` and `services.launcher`."""
    settings, tracing = TraceSettings.load(), None
    if settings.traces_url:
        from orchestrator.telemetry.tracing import TracedLauncher, Tracing

        tracing = Tracing(settings, services.models.describe, services.role)
        services.resources.push_async_callback(tracing.close)
        services.launcher = TracedLauncher(services.launcher)
        services.conversations.current_trace = traceparent
    disable_created_metrics()  # type: ignore[no-untyped-call]
    ProcessCollector(registry=services.registry)
    metrics = Metrics(
        services.registry, services.settings.agent_engine if services.role == "serve" else "temporal"
    )
    services.observer = TurnObserver(metrics, tracing)
    services.model = ObservedModel(services.model, services.models.describe, metrics, tracing)
    services.routes.append(lambda app, context: app.add_middleware(ObservedRequests, metrics, tracing))
