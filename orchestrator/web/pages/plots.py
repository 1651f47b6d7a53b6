"""Lays out a plot by day. Places are percentages, so it fills any width and its text keeps its size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date

Values = Sequence[float | None]


@dataclass(frozen=True, slots=True)
class Point:
    x: float
    y: float
    """The distance from the top."""
    joined: bool
    """Whether the day before has a value too."""


@dataclass(frozen=True, slots=True)
class Plot:
    series: dict[str, list[Point]]
    ticks: list[tuple[float, str]]
    """The places and labels of the horizontal lines."""
    days: list[tuple[float, date, str]]
    """Each day's middle, its date, and its values in words."""

    @property
    def step(self) -> float:
        return 100 / len(self.days)

    @property
    def label_every(self) -> int:
        """The days between two dates on the axis: five dates at most, and whole weeks where that fits."""
        days = math.ceil(len(self.days) / 5)
        return days if days < 4 else 7 * math.ceil(days / 7)


def plot(
    days: Sequence[date], series: dict[str, Values], label: Callable[[float], str], least: float
) -> Plot:
    """Lay out these series on an axis from zero, whose lines are at least `least` apart."""
    highest = max((each or 0 for values in series.values() for each in values), default=0)
    gap = _round_up(max(highest / 4, least))
    lines = max(math.ceil(round(highest / gap, 6)), 1)
    middles = [round((index + 0.5) * 100 / len(days), 3) for index in range(len(days))]

    def place(value: float) -> float:
        return round(100 - 100 * value / (gap * lines), 2)

    def in_words(index: int) -> str:
        known = ((name, values[index]) for name, values in series.items())
        return ", ".join(f"{name} {label(value)}" for name, value in known if value is not None) or "none"

    points = {
        name: [
            Point(middles[index], place(value), index > 0 and values[index - 1] is not None)
            for index, value in enumerate(values)
            if value is not None
        ]
        for name, values in series.items()
    }
    ticks = [(place(gap * line), label(gap * line) if line else "0") for line in range(lines + 1)]
    return Plot(points, ticks, [(middles[index], day, in_words(index)) for index, day in enumerate(days)])


def _round_up(value: float) -> float:
    """The next of 1, 2, 5, 10, 20 and so on."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(each * power for each in (1, 2, 5, 10) if each * power >= value)
