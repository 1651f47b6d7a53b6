"""A client's connection. Uvicorn's own reads a head of any size, and waits for a slow client for ever."""

import json
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from orchestrator.errors import RequestError
from orchestrator.web.errors import openai_error

MAX_HEAD_BYTES = 64 * 1024
MAX_HEADERS = 200
MAX_QUERY_FIELDS = 100
MAX_PIPELINED = 100

_LARGE_HEAD = f"The URL and the headers are larger than the limit of {MAX_HEAD_BYTES:,} bytes."


class Connection(HttpToolsProtocol):
    """Holds a client to the limits on a request's head, and to its deadlines.

    The server calls `tick` once a second. Seconds are counted in ticks, so a request costs no timer, and
    a client is not blamed for the time in which this process was frozen.
    """

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.url = b""
        self._refusal: RequestError | None = None
        self._head_bytes = self._unparsed_bytes = self._unsent_bytes = 0
        self._sending_seconds = self._stalled_seconds = 0

    def tick(self, timeout: int) -> None:
        unsent = self.transport.get_write_buffer_size()
        self._stalled_seconds = self._stalled_seconds + 1 if 0 < self._unsent_bytes <= unsent else 0
        self._unsent_bytes = unsent
        self._sending_seconds = self._sending_seconds + 1 if self._awaits_a_request() else 0
        if self._stalled_seconds > timeout:
            self.transport.abort()  # `close` would wait for the client to read the rest
        elif self._sending_seconds > timeout:
            why = f"The request did not arrive within the limit of {timeout} s."
            self._refuse(RequestError(why, code="request_timeout", status=408))

    def resume_writing(self) -> None:
        self._unsent_bytes = 0
        super().resume_writing()

    def data_received(self, data: bytes) -> None:
        # The parser keeps a header to itself until that ends.
        self._unparsed_bytes += len(data)
        super().data_received(data)
        if self._unparsed_bytes > MAX_HEAD_BYTES:
            self._refuse(_too_large(_LARGE_HEAD))

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_url(self, url: bytes) -> None:
        super().on_url(url)
        self._count(len(url))

    def on_header(self, name: bytes, value: bytes) -> None:
        self._count(len(name) + len(value))
        if len(self.headers) == MAX_HEADERS:
            raise self._noted(_too_large(f"There are more headers than the limit of {MAX_HEADERS}."))
        super().on_header(name, value)

    def on_headers_complete(self) -> None:
        self._unparsed_bytes = self._sending_seconds = 0
        if self.url.partition(b"?")[2].count(b"&") >= MAX_QUERY_FIELDS:
            why = f"The query has more fields than the limit of {MAX_QUERY_FIELDS}."
            raise self._noted(RequestError(why))
        if len(self.pipeline) == MAX_PIPELINED:
            raise self._noted(RequestError(f"More than {MAX_PIPELINED} requests wait on this connection."))
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unparsed_bytes = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        """Uvicorn calls this when the parser fails, or one of the methods above raises."""
        self._refuse(self._refusal or RequestError("The request is not valid HTTP."))

    def _awaits_a_request(self) -> bool:
        if self.cycle is None or self.cycle.response_complete:
            # With its timer set, the connection is merely idle, and uvicorn will close it.
            return self.timeout_keep_alive_task is None
        return self.cycle.more_body and not self.cycle.response_started and not self.pipeline

    def _count(self, size: int) -> None:
        self._unparsed_bytes = 0
        self._head_bytes += size
        if self._head_bytes > MAX_HEAD_BYTES:
            raise self._noted(_too_large(_LARGE_HEAD))

    def _noted(self, refusal: RequestError) -> RequestError:
        self._refusal = refusal
        return refusal

    def _refuse(self, refusal: RequestError) -> None:
        """Close the connection. Say why, unless that would be taken for part of another answer."""
        if self.transport.is_closing():
            return
        cycle = self.cycle
        is_next = cycle is None or (
            not cycle.response_started if cycle.more_body else cycle.response_complete
        )
        if self.url and is_next and not self.pipeline:
            error = openai_error(refusal) if self.url.startswith(b"/v1/") else {"error": str(refusal)}
            body = json.dumps(error).encode()
            head = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close" % len(body)
            self.transport.write(b"%b%b\r\n\r\n%b" % (STATUS_LINE[refusal.status], head, body))
        self.transport.close()


def _too_large(why: str) -> RequestError:
    return RequestError(why, code="too_large", status=431)
