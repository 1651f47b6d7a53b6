"""A tool that needs a package which the service does not have."""

import phonenumbers

from orchestrator.tools import ToolError


def format_phone_number(number: str, country: str) -> str:
    """Write a phone number in its international form.

    Args:
        number: As the customer gave it.
        country: Where it would be dialled, as an ISO code such as GB.
    """
    try:
        parsed = phonenumbers.parse(number, country.upper())
    except phonenumbers.NumberParseException as error:
        raise ToolError(str(error)) from None
    return phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.INTERNATIONAL)
