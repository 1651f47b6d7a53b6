"""The ids that clients see. Each has the digits of the turn or of the wait that it comes from."""

import re

from orchestrator.keys import digest_of

_DIGITS = re.compile("[0-9a-f]{32}")


def public_id(prefix: str, internal_id: str) -> str:
    return f"{prefix}_{internal_id.partition('-')[2]}"


def internal_id(prefix: str, given: str, kind: str) -> str | None:
    digits = given.removeprefix(f"{prefix}_")
    return f"{kind}-{digits}" if digits != given and _DIGITS.fullmatch(digits) else None


def call_item_id(turn_id: str, call_id: str) -> str:
    """The id of an `mcp_call`. A call that waits is in more than one response, with another id in each."""
    return f"{public_id('mcp', turn_id)}_{digest_of(call_id)[:16]}"


def turn_of_call_item(item_id: str) -> str | None:
    return internal_id("mcp", item_id.rpartition("_")[0], "turn")
