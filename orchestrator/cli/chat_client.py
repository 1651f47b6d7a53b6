"""The HTTP side of `orchestrator chat`: one conversation, over streamed chat completions."""

import json
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import httpx

from orchestrator.cli.terminal import printable
from orchestrator.errors import OrchestratorError
from orchestrator.settings.accounts import is_loopback

# The server sends a chunk after 15 s of quiet, so this much silence means that it is gone.
_TIMEOUT = httpx.Timeout(10, read=120)


@dataclass(frozen=True, slots=True)
class Address:
    url: str
    is_loopback: bool


@dataclass(frozen=True, slots=True)
class Chunk:
    turn_id: str
    text: str
    status: str


def parse_url(text: str) -> Address:
    """Takes an address as people give it: with or without the scheme, and with or without `/v1`."""
    url = (text if "://" in text else f"http://{text}").rstrip("/").removesuffix("/v1")
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise OrchestratorError(f"{text} is not a server's address. Write it like http://127.0.0.1:8081.")
    return Address(url, is_loopback(parsed.host))


class ChatClient:
    def __init__(self, address: Address, token: str, session: str) -> None:
        for option, value in (("--token", token), ("--session", session)):
            if not (value.isascii() and value.isprintable() and value.strip()):
                raise OrchestratorError(f"{option} goes in a header, so it must be printable ASCII.")
        self.url = address.url
        self.session = session.strip()
        self._http = httpx.Client(
            base_url=address.url,
            headers={"Authorization": f"Bearer {token.strip()}", "X-Session-Id": self.session},
            timeout=_TIMEOUT,
            trust_env=not address.is_loopback,  # A proxy cannot reach our loopback.
        )

    def close(self) -> None:
        self._http.close()

    def connect(self) -> None:
        """Find a wrong address or token before the first message is typed."""
        with self._translated():
            _raise_refusal(self._http.get("/v1/models"))

    def send(self, message: str) -> Generator[Chunk]:
        body = {
            "model": "agent-orchestrator",
            "stream": True,
            "messages": [{"role": "user", "content": message}],
        }
        with self._translated(), self._http.stream("POST", "/v1/chat/completions", json=body) as response:
            _raise_refusal(response)
            for line in _lines(response):
                if line.startswith(b"data:"):
                    data = line.removeprefix(b"data:").strip()
                    if data == b"[DONE]":
                        return
                    yield _chunk(data)
            raise httpx.ReadError("the reply was cut short")

    def cancel(self, turn_id: str) -> None:
        """Hanging up does not stop a turn; this does."""
        with self._translated():
            response = self._http.post(f"/invoke/{turn_id}/cancel")
            if response.status_code != httpx.codes.CONFLICT:
                _raise_refusal(response)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise OrchestratorError(
                f"Cannot reach {self.url}: {error}. Start it with `orchestrator serve`, or give --url."
            ) from None
        except httpx.HTTPError as error:
            raise OrchestratorError(
                f"Lost the connection to {self.url}: {str(error).rstrip('.') or 'no answer'}. "
                f"An accepted message is still answered; see /conversations/{self.session}."
            ) from None


def _lines(response: httpx.Response) -> Iterator[bytes]:
    # Not `iter_lines`, which also splits at U+2028 and the like inside a JSON string.
    rest = b""
    for piece in response.iter_bytes():
        *lines, rest = (rest + piece).split(b"\n")
        yield from lines


def _chunk(data: bytes) -> Chunk:
    try:
        chunk = json.loads(data)
        if "error" in chunk:
            raise OrchestratorError(_error_text(chunk))
        text = "".join(choice["delta"].get("content") or "" for choice in chunk["choices"])
        event = chunk.get("event", {}).get("data", {})
        status = "" if event.get("done") else event.get("description", "")
        return Chunk(chunk["id"].removeprefix("chatcmpl-"), text, status)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise OrchestratorError("The server's answer is not a chat completion. Check --url.") from None


def _raise_refusal(response: httpx.Response) -> None:
    if response.is_success:
        return
    if response.status_code == httpx.codes.UNAUTHORIZED:
        raise OrchestratorError(
            "The server does not know this token. Give one with --token, or use the server's AGENT_DATA_DIR."
        )
    try:
        cause = _error_text(json.loads(response.read()))
    except (ValueError, LookupError, TypeError):
        cause = f"{response.reason_phrase}. Check --url."
    raise OrchestratorError(f"The server answered {response.status_code}: {cause}")


def _error_text(body: Any) -> str:
    error = body["error"]
    return printable(str(error["message"] if isinstance(error, dict) else error))
