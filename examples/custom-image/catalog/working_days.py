"""A tool that needs a package which the service does not have."""

from datetime import date

import holidays

from orchestrator.tools import ToolError


def next_working_day(country: str, after: date) -> str:
    """Find the first day after a date that is neither a weekend nor a public holiday.

    Args:
        country: An ISO code, such as DE.
        after: The date to count from.
    """
    try:
        calendar = holidays.country_holidays(country)
    except NotImplementedError:
        raise ToolError(f"No holidays are known for {country}.") from None
    return calendar.get_nth_working_day(after, 1).isoformat()
