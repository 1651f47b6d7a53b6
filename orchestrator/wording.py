"""Phrases that the commands share."""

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
    return ", ".join(counted(number, kind) for kind, number in kinds.most_common() if number) or "no entries"
