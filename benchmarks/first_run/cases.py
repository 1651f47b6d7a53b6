"""The model-labelled requests, and what each should lead to."""

from dataclasses import dataclass
from pathlib import Path

import yaml

# The facts that many requests expect, each in the wordings that count.
FACTS = {
    "MUGS": r"A-1001|mug",
    "GRINDER": r"A-1002|grinder",
    "KETTLE": r"A-1003|kettle",
    "NOT_SHIPPED": r"packing|packed|(not|n't) (yet )?(been )?shipped|tomorrow",
    "THREE_DAYS": r"(three|3) (more )?days",
    "NO_SUCH_ORDER": r"(\bno|not|n't|unable to) [^.]*(order|find|found|exist|record|locate)",
    "NO_REFUND": r"(\bno|not|nothing|n't) [^.]*(refund|credit)",
    "GREETING": r"\b(hello|hi|hey|morning|help|assist|well)\b",
    "FAREWELL": r"welcome|bye|glad|pleasure|take care|have a (\w+ )+(day|weekend)",
    "A_PROGRAM": (
        r"\b(AI|artificial|virtual|automated|(chat)?bot|program|a tool|not a (real )?(person|human))\b"
    ),
}


@dataclass(frozen=True)
class Case:
    kind: str
    ask: str
    order: str | None = None
    """The order that the request is about."""
    refund: float | None = None
    """The dollars to refund on that order. Without it, any refund is a fault."""
    skill: str | None = None
    """The skill that holds the answer."""
    says: tuple[str, ...] = ()
    """Regular expressions that the answer must all match, in any case. The files may use a name in FACTS."""
    never: str | None = None
    """One that it must not match."""


def load(name: str) -> list[Case]:
    by_kind = yaml.safe_load(Path(__file__).with_name(f"{name}.yaml").read_text(encoding="utf-8"))
    return [
        Case(kind, **{**fields, "says": tuple(FACTS.get(fact, fact) for fact in fields.get("says", ()))})
        for kind, cases in by_kind.items()
        for fields in cases
    ]
