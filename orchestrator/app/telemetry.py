"""Builds the metrics and the traces. Tracing and its exporter load only if a receiver is set."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, ProcessCollector, disable_created_metrics, generate_latest

from engines.ports import SuspendingLauncher
from orchestrator.app.process import Process
from orchestrator.model.registry import Models
from orchestrator.settings.observability import TraceSettings
from orchestrator.store.database import Database
from orchestrator.telemetry.gauges import read_gauges
from orchestrator.telemetry.metrics import Metrics
from orchestrator.telemetry.turns import TurnObserver

if TYPE_CHECKING:
    from orchestrator.telemetry.tracing import Tracing


@dataclass(frozen=True)
class Telemetry:
    metrics: Metrics
    tracing: "Tracing | None"
    observer: TurnObserver

    def launcher(self, launcher: SuspendingLauncher) -> SuspendingLauncher:
        if self.tracing is None:
            return launcher
        from orchestrator.telemetry.tracing import TracedLauncher

        return TracedLauncher(launcher)


def build_telemetry(process: Process, models: Models) -> Telemetry:
    settings, tracing = TraceSettings.load(), None
    if settings.traces_url:
        from orchestrator.telemetry.tracing import Tracing

        tracing = Tracing(settings, models.describe, process.role)
        process.resources.push_async_callback(tracing.close)
    disable_created_metrics()  # type: ignore[no-untyped-call]
    ProcessCollector(registry=process.registry)
    engine = process.settings.agent_engine if process.role == "serve" else "temporal"
    metrics = Metrics(process.registry, engine)
    return Telemetry(metrics, tracing, TurnObserver(metrics, tracing))


def router(process: Process, database: Database) -> APIRouter:
    """The `/metrics` route. A worker's has no backlog, which is the same from everywhere."""
    routes = APIRouter(tags=["health"])

    @routes.get("/metrics")
    async def metrics() -> Response:
        gauges = await read_gauges(process.checks, database if process.role == "serve" else None)
        body = generate_latest(process.registry) + generate_latest(gauges)
        return Response(body, media_type=CONTENT_TYPE_LATEST)

    return routes
