"""The HTTP side of `orchestrator chat`: one conversation, over streamed chat completions."""

import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import aiohttp
from yarl import URL

from orchestrator.cli.terminal import printable
from orchestrator.errors import OrchestratorError
from orchestrator.http_client import authorization, cause_of, session_for
from orchestrator.settings.accounts import is_loopback

# The server sends a chunk after 15 s of quiet, so this much silence means that it is gone.
_TIMEOUT = aiohttp.ClientTimeout(connect=10, sock_read=120)


@dataclass(frozen=True, slots=True)
class Chunk:
    turn_id: str
    text: str
    status: str


def parse_url(text: str) -> URL:
    """Parse an address as people give it: with or without the scheme, and with or without `/v1`."""
    url = (text if "://" in text else f"http://{text}").rstrip("/").removesuffix("/v1")
    try:
        parsed = URL(url)
    except ValueError:
        parsed = URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise OrchestratorError(f"{text} is not a server's address. Write it like http://127.0.0.1:8081.")
    return parsed


class ChatClient:
    def __init__(self, url: URL, token: str, session: str) -> None:
        for option, value in (("--token", token), ("--session", session)):
            if not (value.isascii() and value.isprintable() and value.strip()):
                raise OrchestratorError(f"{option} goes in a header, so it must be printable ASCII.")
        self.url = url
        self.session = session.strip()
        self._use_proxy = not is_loopback(url.host or "")  # A proxy cannot reach our loopback.
        self._headers = {"X-Session-Id": self.session} | authorization(url, token.strip())

    async def connect(self) -> None:
        """Find a wrong address or token before the first message is typed."""
        async with self._request("GET", "v1/models") as response:
            await _raise_for_status(response)

    async def send(self, message: str) -> AsyncGenerator[Chunk]:
        body = {
            "model": "agent-orchestrator",
            "stream": True,
            "messages": [{"role": "user", "content": message}],
        }
        async with self._request("POST", "v1/chat/completions", body) as response:
            await _raise_for_status(response)
            rest = b""
            async for piece in response.content.iter_any():
                *lines, rest = (rest + piece).split(b"\n")
                for data in (line[5:].strip() for line in lines if line.startswith(b"data:")):
                    if data == b"[DONE]":
                        return
                    yield _chunk(data)
            raise ConnectionError("the reply was cut short")

    async def cancel(self, turn_id: str) -> None:
        """Stop a turn, which hanging up does not do."""
        async with self._request("POST", f"invoke/{turn_id}/cancel") as response:
            if response.status != HTTPStatus.CONFLICT:
                await _raise_for_status(response)

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, body: Any = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        url = self.url.with_user(None) / path
        try:
            async with (
                session_for(url, _TIMEOUT, use_proxy=self._use_proxy) as http,
                http.request(
                    method, url, json=body, headers=self._headers, allow_redirects=False
                ) as response,
            ):
                yield response
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise OrchestratorError(
                f"Cannot reach {self.url}: {cause_of(error)}. "
                "Start it with `orchestrator serve`, or give --url."
            ) from None
        except (aiohttp.ClientError, ConnectionError) as error:
            raise OrchestratorError(
                f"Lost the connection to {self.url}: {cause_of(error)}. "
                f"An accepted message is still answered; see /conversations/{self.session}."
            ) from None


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


async def _raise_for_status(response: aiohttp.ClientResponse) -> None:
    if response.status < 300:
        return
    if response.status == HTTPStatus.UNAUTHORIZED:
        raise OrchestratorError(
            "The server does not know this token. Give one with --token, or use the server's AGENT_DATA_DIR."
        )
    try:
        cause = _error_text(json.loads(await response.read()))
    except (ValueError, LookupError, TypeError):
        cause = f"{response.reason}. Check --url."
    raise OrchestratorError(f"The server answered {response.status}: {cause}")


def _error_text(body: Any) -> str:
    error = body["error"]
    return printable(str(error["message"] if isinstance(error, dict) else error))
