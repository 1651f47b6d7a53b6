"""Passes the current span to other processes. It needs only OpenTelemetry's API, which FastAPI loads."""

from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator


def trace_headers() -> dict[str, str]:
    """The `traceparent` header of the current span. Empty if tracing is off."""
    carrier: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(carrier)
    return carrier


def traceparent() -> str | None:
    return trace_headers().get("traceparent")


def trace_environment() -> dict[str, str]:
    return {"TRACEPARENT": parent} if (parent := traceparent()) else {}
