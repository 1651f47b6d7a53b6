"""Fetches an OpenID provider's metadata or keys, and leaves it alone for a while after a failure."""

import json
import math
import time
from collections.abc import Callable
from typing import TypeVar

import aiohttp
import jwt
from yarl import URL

from engines.background import Outage
from engines.loop.values import Json
from orchestrator.http_client import cause_of, read_up_to, retry_after, session_for

T = TypeVar("T")

FETCH_SECONDS = 5
MAX_BYTES = 1024 * 1024
MAX_RETRY_AFTER_SECONDS = 3600


class Document:
    def __init__(self, cooldown: float) -> None:
        self._cooldown = cooldown
        self._failure = ""
        self._retry_at = -math.inf

    @property
    def pause(self) -> float:
        """The seconds until the provider may be asked again."""
        return max(self._retry_at - time.monotonic(), 0)

    async def fetch(self, url: str, parse: Callable[[Json], T]) -> T:
        """Fetch and parse the document. Raises `Outage` with the cause, at once during a pause."""
        if self.pause:
            raise Outage(self._failure)
        asked = 0.0
        try:
            async with (
                session_for(URL(url), aiohttp.ClientTimeout(FETCH_SECONDS)) as http,
                http.get(url, allow_redirects=False) as response,
            ):
                if response.status >= 300:
                    asked = retry_after(response.headers.get("retry-after", "")) or 0
                    raise ValueError(f"status {response.status}")
                return parse(await _json_object(response))
        except (aiohttp.ClientError, TimeoutError, ValueError, jwt.PyJWTError) as error:
            self._failure = cause_of(error)
            self._retry_at = time.monotonic() + max(self._cooldown, min(asked, MAX_RETRY_AFTER_SECONDS))
            raise Outage(self._failure) from None


async def _json_object(response: aiohttp.ClientResponse) -> Json:
    if (body := await read_up_to(response, MAX_BYTES)) is None:
        raise ValueError(f"its answer is longer than {MAX_BYTES} bytes")
    if not isinstance(found := json.loads(body), dict):
        raise ValueError("its answer is no JSON object")
    return found
