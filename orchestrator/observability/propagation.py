"""Hands the current span on. This needs only OpenTelemetry's API, which FastAPI loads anyway."""

from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator


def traceparent() -> str | None:
    """None if tracing is off."""
    carrier: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(carrier)
    return carrier.get("traceparent")


def trace_environment() -> dict[str, str]:
    return {"TRACEPARENT": parent} if (parent := traceparent()) else {}
