"""The one clock, from which every deadline and timestamp is read."""

import time
from datetime import UTC, datetime, tzinfo

offset = 0.0
"""A test moves the clock by setting this, in seconds."""


def now() -> float:
    return time.time() + offset


def as_datetime(zone: tzinfo = UTC) -> datetime:
    return datetime.fromtimestamp(now(), zone)
