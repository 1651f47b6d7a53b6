"""Phrases that the commands and the pages share."""

import math
from collections import Counter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orchestrator.catalog.snapshot import Catalog


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def summary(catalog: "Catalog") -> str:
    kinds = Counter(entry.kind.lower() for entry in catalog.entries.values())
    kinds["route"] = len(catalog.routes)
    kinds["MCP server"] = len(catalog.servers)
    kinds["model"] = len(catalog.models)
    return ", ".join(counted(number, kind) for kind, number in kinds.most_common() if number) or "no entries"


def in_dollars(amount: float) -> str:
    """To the cent, or with two figures if that would show too little: one call may cost $0.0004."""
    places = 2 if amount >= 0.1 or amount <= 0 else 1 - math.floor(math.log10(amount))
    whole, _, fraction = f"{amount:,.{places}f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"
