"""An OTLP/HTTP receiver of spans."""

import secrets
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from e2e.harness.waiting import eventually

CALLER_SPAN = "00f067aa0ba902b7"
KEY = "key-of-the-collector"


@dataclass
class Span:
    name: str
    trace: str
    id: str
    parent: str
    start: int
    end: int
    failed: bool
    attributes: dict
    process: dict


def new_trace(flags="01"):
    trace = secrets.token_hex(16)
    return trace, {"traceparent": f"00-{trace}-{CALLER_SPAN}-{flags}"}


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.spans: list[Span] = []
        self.bodies: list[bytes] = []
        self.settings = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "OTEL_EXPORTER_OTLP_HEADERS": f"authorization=Bearer%20{KEY}",
            "OTEL_BSP_SCHEDULE_DELAY": 50,
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def named(self, trace: str, name: str, count: int = 1) -> list[Span]:
        """The trace's spans whose names start so, oldest first, once at least `count` have arrived."""

        def arrived():
            found = [span for span in self.spans if span.trace == trace and span.name.startswith(name)]
            return len(found) >= count and sorted(found, key=lambda span: span.start)

        return eventually(arrived, f"{count} spans named {name}")


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        welcome = (self.path, self.headers["authorization"]) == ("/v1/traces", f"Bearer {KEY}")
        if welcome:
            self.server.bodies.append(body)
            self.server.spans += list(_spans(ExportTraceServiceRequest.FromString(body)))
        self.send_response(200 if welcome else 401)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


def _spans(request):
    for batch in request.resource_spans:
        for span in (span for scope in batch.scope_spans for span in scope.spans):
            yield Span(
                span.name,
                *(each.hex() for each in (span.trace_id, span.span_id, span.parent_span_id)),
                span.start_time_unix_nano,
                span.end_time_unix_nano,
                span.status.code == span.status.STATUS_CODE_ERROR,
                {pair.key: _plain(pair.value) for pair in span.attributes},
                {pair.key: _plain(pair.value) for pair in batch.resource.attributes},
            )


def _plain(value):
    kind = value.WhichOneof("value")
    return list(map(_plain, value.array_value.values)) if kind == "array_value" else getattr(value, kind)
