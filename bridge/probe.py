"""A check of one NATS server, which creates nothing, and publishes nothing that anyone acts on."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nats.js.errors import NotFoundError

from bridge.connection import CONNECTION_ERRORS, Connection, publishing, subscribing
from bridge.login import Server, servers_in
from bridge.permissions import NOBODY, denials, try_permissions
from bridge.protocol import callback_subject, deliveries_subject, down_subject, turn_subject, up_subject

_API_SECONDS = 2


class Unreachable(Exception):
    pass


@dataclass(frozen=True, slots=True)
class ProbeResult:
    jetstream: bool
    streams: frozenset[str]
    """The streams that keep what runs say."""
    denied: list[str]


@dataclass(frozen=True, slots=True)
class AnonymousAccess:
    hears_answers: bool
    excess: list[str]
    """What it may do that only the service should."""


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


async def probe_without_login(url: str, prefix: str) -> AnonymousAccess:
    """What a client gets that sends no credentials, as nats.js does when it is given only a URL."""
    connection, down = Connection(), down_subject(prefix, NOBODY)
    hear = [up_subject(prefix, NOBODY), callback_subject(NOBODY), turn_subject(NOBODY)]
    hear += [deliveries_subject(NOBODY), f"_INBOX.{NOBODY}.{NOBODY}"]
    say = [down, turn_subject(NOBODY), f"$JS.API.STREAM.INFO.{NOBODY}"]
    try:
        await connection.open(Server(next(servers_in(url)).address, {}), None, lambda _: None)
        await connection.try_subjects([down, *hear], say)
    except CONNECTION_ERRORS as error:
        raise Unreachable(str(error) or type(error).__name__) from None
    finally:
        await connection.close()
    excess = [f"subscribe to {each}" for each in hear if subscribing(each) not in connection.denied]
    excess += [f"publish to {each}" for each in say if publishing(each) not in connection.denied]
    return AnonymousAccess(subscribing(down) not in connection.denied, excess)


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
