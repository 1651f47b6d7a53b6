"""Proxies and trusted certificates for our HTTP client, aiohttp. See docs/adr/model-client.md."""

import math
import os
import re
import ssl
from base64 import b64encode
from email.utils import mktime_tz, parsedate_tz
from functools import cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
import certifi
from yarl import URL

from engines import clock

_MAX_HEADER_BYTES = 100 * 1024


def session_for(url: URL, timeout: aiohttp.ClientTimeout, *, use_proxy: bool = True) -> aiohttp.ClientSession:
    """A session for one server. Give headers with each request: a proxy would see the session's own."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=trusted_certificates()),
        proxy=proxy_for(url) if use_proxy else None,
        timeout=timeout,
        max_field_size=_MAX_HEADER_BYTES,
    )


def authorization(url: URL, token: str | None) -> dict[str, str]:
    """The header for the credentials in a URL, or else for a bearer token."""
    if url.user or url.password:
        basic = b64encode(f"{url.user or ''}:{url.password or ''}".encode()).decode()
        return {"Authorization": f"Basic {basic}"}
    return {"Authorization": f"Bearer {token}"} if token else {}


def proxy_for(url: URL) -> URL | None:
    """The environment's proxy for a URL. aiohttp's `trust_env` would look it up in a thread each time."""
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    # urllib reads neither `*` in a list, nor a scheme, nor a mask after an address.
    exempt = re.sub(rf"{url.scheme}://|all://|/\d+|\s", "", proxies.get("no", "")).split(",")
    names = f"{url.host}:{url.port}", url.host or ""
    if not proxy or {"*", *names} & {*exempt} or any(map(proxy_bypass, names)):
        return None
    return URL(proxy if "://" in proxy else f"http://{proxy}")


@cache
def trusted_certificates() -> ssl.SSLContext:
    """The authorities in SSL_CERT_FILE, SSL_CERT_DIR or certifi. Cached, since loading takes 50 ms."""
    file, folder = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    if folder and not file:
        return ssl.create_default_context(capath=folder)
    return ssl.create_default_context(cafile=file or certifi.where())


async def read_up_to(response: aiohttp.ClientResponse, max_bytes: int) -> bytearray | None:
    """Read an answer's body, or give None as soon as it is longer than `max_bytes`."""
    body = bytearray()
    async for piece in response.content.iter_any():
        body += piece
        if len(body) > max_bytes:
            return None
    return body


def retry_after(header: str) -> float | None:
    """The seconds that a `Retry-After` header asks for, as a number or a date."""
    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - clock.now() if date else float(header)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None


def cause_of(error: Exception) -> str:
    """Why a request failed, in one line. aiohttp's own text can quote a URL with its password."""
    if isinstance(error, aiohttp.ClientConnectorError):
        error = error.os_error
    if isinstance(error, ConnectionError) and error.errno:
        error = OSError(error.errno, os.strerror(error.errno))
    if isinstance(error, aiohttp.ClientResponseError):
        return f"status {error.status}"
    text = "" if isinstance(error, aiohttp.ClientError) else str(error).partition("\n")[0]
    return text or type(error).__name__
