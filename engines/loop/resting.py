"""What a conversation does between turns: expire waits, fire schedules, begin a turn, or be abandoned."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeVar

T = TypeVar("T")
SCHEDULE = "schedule"


class Move(Enum):
    EXPIRE_WAITS = auto()
    FIRE = auto()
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
    firing: float | None = None
    """The next time of its schedules. They outlive the silence deadline."""
    abandoned: bool = False

    @property
    def due(self) -> float:
        return min(deadline for _, deadline in self._deadlines())

    @property
    def firing_renews(self) -> bool:
        """Whether a firing moves the silence deadline, to give its own waits time. Older ones gain none."""
        return self.abandoned or not self.waits

    def next_move(self, now: float) -> Move:
        if any(deadline <= now for deadline in self.waits.values()):
            return Move.EXPIRE_WAITS
        may_stay = self.silence_deadline > now or self.firing_renews
        if self.firing is not None and self.firing <= now and may_stay:
            return Move.FIRE
        if self.queued is not None:
            return Move.BEGIN_TURN
        return Move.REST if self.silence_deadline > now else Move.ABANDON

    def rest(self) -> Rest:
        # No message is expected, and the sweep notices the silence deadline.
        if self.one_off and not self.waits and self.firing is None:
            return Rest(None)
        return Rest(self.due, self._deadlines())

    def rest_abandoned(self) -> Rest:
        return Rest(self.firing, self._firings())

    def _deadlines(self) -> tuple[tuple[str, float], ...]:
        return *sorted(self.waits.items()), *self._firings(), ("message", self.silence_deadline)

    def _firings(self) -> tuple[tuple[str, float], ...]:
        return () if self.firing is None else ((SCHEDULE, self.firing),)


def cancelled_before_abandoning(open_waits: Iterable[T], undoes_its_saga: Callable[[T], bool]) -> T | None:
    """A wait that has to be cancelled first, so that its saga is undone. The others are only withdrawn.

    It is not expired, since the model would then be asked, and could open the next wait.
    """
    return next(filter(undoes_its_saga, open_waits), None)
