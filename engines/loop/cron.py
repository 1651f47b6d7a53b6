"""Cron expressions in a time zone: which are accepted, when they next match, and how they read."""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from itertools import pairwise, product
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

LONGEST_CRON = 200
LONGEST_ZONE = 64
DAY = 86400
ALIASES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_FORM = 'Write minute, hour, day of month, month and day of week, as in "0 9 * * 1-5".'


class InvalidSchedule(ValueError):
    """A schedule cannot be made. The message is for whoever asked, be it a person or a model."""

    def __init__(self, field: str, why: str) -> None:
        super().__init__(f"{field}: {why}")
        self.field = field


def zone_named(name: str) -> ZoneInfo:
    if len(name) <= LONGEST_ZONE:
        # `tzdata` imports the name's folder, which is a TypeError if that is a module, as `__init__` is.
        with suppress(KeyError, ValueError, OSError, TypeError):
            return ZoneInfo(name)
    why = f"{name[:LONGEST_ZONE]!r} is not a time zone. Write one such as Europe/Paris."
    raise InvalidSchedule("time_zone", why)


def check(cron: str, time_zone: str, now: float, least_interval: float = 0) -> float:
    """Give the first time after `now`, or raise `InvalidSchedule`."""
    if _shortest_gap(_parse(cron, time_zone, now), least_interval) < least_interval:
        why = f"it fires more often than every {least_interval:g} s (AGENT_SCHEDULE_MIN_INTERVAL_SECONDS)."
        raise InvalidSchedule("cron", why)
    if (first := next_after(cron, time_zone, now)) is None:
        raise InvalidSchedule("cron", "no date matches it, so it would never fire.")
    return first


def next_after(cron: str, time_zone: str, after: float) -> float | None:
    """The first matching time after this one, or None if there is none in fifty years."""
    # In the hour that the clocks repeat, the library can name a time from the first pass.
    times = (each.timestamp() for each in _parse(cron, time_zone, after))
    return next((each for each in times if each > after), None)


def in_words(cron: str) -> str:
    return _parse(cron, "UTC", 0).explain()


def local_time(seconds: float, time_zone: str) -> str:
    try:
        zone: tzinfo = zone_named(time_zone)
    except InvalidSchedule:  # A schedule whose zone this machine lacks must still be listed.
        zone = UTC
    return f"{datetime.fromtimestamp(seconds, zone):%A %Y-%m-%d %H:%M:%S} ({zone})"


def _parse(cron: str, time_zone: str, after: float) -> CronSim:
    if len(cron) > LONGEST_CRON:
        raise InvalidSchedule("cron", f"it is at most {LONGEST_CRON} characters. {_FORM}")
    if odd := re.search("[^ -~]", cron):
        raise InvalidSchedule("cron", f"{odd[0]!r} is not a plain ASCII character. {_FORM}")
    fields = ALIASES.get(cron.lower(), cron).split()
    # The library sees to daylight saving only with five fields. "0 30 2 * * *" would fire twice in a night.
    if len(fields) == 6 and not fields[0].strip("0"):
        del fields[0]
    # To the library, SUN is 0, which ends no range.
    expression = re.sub(r"(?<!SUN)-SUN", "-7", " ".join(fields).upper())
    try:
        return CronSim(expression, datetime.fromtimestamp(after, zone_named(time_zone)))
    except CronSimError as error:
        raise InvalidSchedule("cron", f"{str(error).lower()}. {_FORM}") from None


def _shortest_gap(parsed: CronSim, least: float) -> float:
    """The seconds between the two closest times of day, as if it matched every day. Exact from `least` up."""
    if (average := DAY / (len(parsed.hours) * len(parsed.minutes) * len(parsed.seconds))) < least:
        return average
    times = sorted(h * 3600 + m * 60 + s for h, m, s in product(parsed.hours, parsed.minutes, parsed.seconds))
    return min(later - earlier for earlier, later in pairwise([*times, times[0] + DAY]))
