"""A check of one NATS server, which creates and publishes nothing."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from nats.aio.client import Client
from nats.js.errors import NotFoundError

from bridge.broker import CONNECTION_ERRORS
from bridge.protocol import callback_subject, up_subject

_API_SECONDS = 2


class Unreachable(Exception):
    pass


@dataclass(frozen=True, slots=True)
class ProbeResult:
    jetstream: bool
    streams: frozenset[str] = frozenset()
    """The streams that keep what runs say."""


async def probe(url: str, prefix: str) -> ProbeResult:
    client = Client()

    async def give_up(error: Exception) -> None:
        # The library would go on trying, and then report only that no server is left.
        raise Unreachable(str(error) or type(error).__name__)

    try:
        await client.connect(url, allow_reconnect=False, error_cb=give_up)
        return await _inspect(client, prefix)
    except CONNECTION_ERRORS as error:
        raise Unreachable(str(error) or type(error).__name__) from None
    finally:
        # A client that never reached a server has no writer to close.
        with suppress(*CONNECTION_ERRORS, AttributeError):
            await asyncio.wait_for(client.close(), _API_SECONDS)


async def _inspect(client: Client, prefix: str) -> ProbeResult:
    manager, streams = client.jsm(timeout=_API_SECONDS), set()
    try:
        await manager.account_info()
    except CONNECTION_ERRORS:
        return ProbeResult(jetstream=False)
    for subject in (up_subject(prefix, "*"), callback_subject("*")):
        with suppress(NotFoundError):
            streams.add(await manager.find_stream_name_by_subject(subject))
    return ProbeResult(True, frozenset(streams))
