"""What a conversation does between turns: expire waits, begin the next turn, rest, or be abandoned."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeVar

T = TypeVar("T")


class Move(Enum):
    EXPIRE_WAITS = auto()
    BEGIN_TURN = auto()
    REST = auto()
    ABANDON = auto()


@dataclass(frozen=True, slots=True)
class Rest:
    """When the engine is to look at a conversation again, and what it waits for until then."""

    until: float | None
    """The time of that look, or None if the engine can let go of the conversation."""
    waiting_for: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True, slots=True)
class Agenda:
    """What lies ahead of a conversation that has no turn in flight."""

    queued: int | None
    """The number of the first queued turn."""
    waits: dict[str, float]
    """The earliest deadline of each kind of open wait."""
    silence_deadline: float
    one_off: bool

    @property
    def due(self) -> float:
        return min([self.silence_deadline, *self.waits.values()])

    def next_move(self, now: float) -> Move:
        if any(deadline <= now for deadline in self.waits.values()):
            return Move.EXPIRE_WAITS
        if self.queued is not None:
            return Move.BEGIN_TURN
        return Move.REST if self.silence_deadline > now else Move.ABANDON

    def rest(self) -> Rest:
        # No message is expected, and the sweep notices the silence deadline.
        if self.one_off and not self.waits:
            return Rest(None)
        return Rest(self.due, (*sorted(self.waits.items()), ("message", self.silence_deadline)))


def cancelled_before_abandoning(open_waits: Iterable[T], undoes_its_saga: Callable[[T], bool]) -> T | None:
    """A wait that has to be cancelled first, so that its saga is undone. The others are only withdrawn.

    It is not expired, since the model would then be asked, and could open the next wait.
    """
    return next(filter(undoes_its_saga, open_waits), None)
