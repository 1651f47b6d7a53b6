"""Finds out which of the service's subjects a NATS user is denied, before a run depends on one."""

from bridge.connection import Connection
from bridge.protocol import CANCELS, down_subject, turn_subject, up_subject

NOBODY = "permission-check"
"""This stands for the id of a run or a turn, so that nobody hears the empty messages that are sent."""


async def try_permissions(connection: Connection, prefix: str, listened_to: list[str]) -> None:
    shared = [turn_subject(NOBODY), CANCELS]
    await connection.try_subjects(
        subscribe=[*listened_to, up_subject(prefix, NOBODY), f"_INBOX.{NOBODY}", *shared],
        publish=[down_subject(prefix, NOBODY), *shared],
    )


def denials(connection: Connection) -> list[str]:
    """What was denied, apart from JetStream's API, without which the service is only less durable."""
    return [denial for denial in connection.denied if "$js.api." not in denial]
