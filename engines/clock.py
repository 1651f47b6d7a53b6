"""The one clock. Every deadline and timestamp is read from it; a duration uses `time.monotonic`."""

import time
from datetime import UTC, datetime, tzinfo

offset = 0.0
"""A test moves the clock by setting this, in seconds."""


def now() -> float:
    return time.time() + offset


def as_datetime(zone: tzinfo = UTC) -> datetime:
    return datetime.fromtimestamp(now(), zone)
