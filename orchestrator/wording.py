"""Phrases that the commands and the pages share."""

import math


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def quoted_lines(text: str) -> str:
    """Another's text as a Markdown quotation, so that no line of it can pass for ours."""
    return "\n".join(f"> {line}".rstrip() for line in text.strip().splitlines())


def in_dollars(amount: float) -> str:
    """An amount to the cent, or to two figures if that shows too little: one call may cost $0.0004."""
    places = 2 if amount >= 0.1 or amount <= 0 else 1 - math.floor(math.log10(amount))
    whole, _, fraction = f"{amount:,.{places}f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"


def missing_extra(extra: str) -> str:
    return f"The extra {extra} is not installed. In a clone, run: pip install '.[{extra}]'"
