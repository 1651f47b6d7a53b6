"""A run's figures, and its targets as ratios of them."""

from dataclasses import dataclass, field
from operator import ge, le, lt
from typing import Literal


@dataclass(frozen=True)
class Target:
    engine: str
    measure: str
    value: float
    sign: Literal["≤", "≥", "<"]
    limit: float

    @property
    def met(self) -> bool:
        return {"≤": le, "≥": ge, "<": lt}[self.sign](self.value, self.limit)


@dataclass
class Results:
    figures: dict[str, dict[str, float]] = field(default_factory=dict)
    """By measure, and then by contender."""
    targets: list[Target] = field(default_factory=list)

    def note(self, measure: str, contender: str, value: float) -> None:
        self.figures.setdefault(measure, {})[contender] = value

    def hold(self, engine: str, measure: str, value: float, sign: str, limit: float) -> None:
        self.targets.append(Target(engine, measure, value, sign, limit))

    def tables(self) -> str:
        """In Markdown: the targets, the figures beside the peers, and those that are ours alone."""
        verdicts = [
            [
                f"`{t.engine}`",
                t.measure,
                _number(t.value),
                f"{t.sign} {t.limit:,g}",
                "met" if t.met else "**missed**",
            ]
            for t in sorted(self.targets, key=lambda target: target.engine)
        ]
        tables = [_table(["Engine", "Measure", "Result", "Target", ""], verdicts)] if verdicts else []
        for names in dict.fromkeys(tuple(row) for row in self.figures.values()):
            rows = [
                [m, *map(_number, row.values())] for m, row in self.figures.items() if tuple(row) == names
            ]
            tables.append(_table(["", *names], rows))
        return "\n\n".join(tables)


def _number(value: float) -> str:
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def _table(head: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])
