"""A check of one NATS server, which creates nothing, and publishes nothing that anyone acts on."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nats.js.errors import NotFoundError

from bridge.connection import CONNECTION_ERRORS, Connection
from bridge.login import servers_in
from bridge.permissions import NOBODY, denials, try_permissions
from bridge.protocol import callback_subject, deliveries_subject, up_subject

_API_SECONDS = 2


class Unreachable(Exception):
    pass


@dataclass(frozen=True, slots=True)
class ProbeResult:
    jetstream: bool
    streams: frozenset[str]
    """The streams that keep what runs say."""
    denied: list[str]


async def probe(url: str, prefix: str, credentials: Path | None) -> ProbeResult:
    for server in servers_in(url):
        connection = Connection()
        try:
            await connection.open(server, credentials, lambda _: None)
            return await _inspect(connection, prefix)
        except CONNECTION_ERRORS as error:
            cause = str(error) or type(error).__name__
        finally:
            await connection.close()
    raise Unreachable(cause)


async def _inspect(connection: Connection, prefix: str) -> ProbeResult:
    manager, streams = connection.client.jsm(timeout=_API_SECONDS), set()
    subjects = [up_subject(prefix, "*"), callback_subject("*")]
    try:
        await manager.account_info()
    except CONNECTION_ERRORS:
        jetstream = False
    else:
        jetstream = True
    for subject in subjects if jetstream else ():
        with suppress(NotFoundError):
            streams.add(await manager.find_stream_name_by_subject(subject))
    await try_permissions(connection, prefix, [deliveries_subject(NOBODY)] if jetstream else subjects)
    return ProbeResult(jetstream, frozenset(streams), denials(connection))
