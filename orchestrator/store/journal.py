"""Lets other records be written in the same transaction as the event that they describe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from sqlalchemy import Connection, Row

from engines.loop.gate import GateDecision, GateRequest
from engines.loop.schedules import Schedule
from engines.loop.turn import Turn
from engines.loop.values import Caller
from engines.loop.waits import Closing, Wait

AnyRow = Row[*tuple[Any, ...]]


@dataclass(frozen=True, slots=True)
class TakeoverEvent:
    outcome: Literal["requested", "dismissed", "started", "replied", "ended", "lapsed"]
    by: Caller | None = None
    turn_id: str | None = None
    reason: str = ""
    """The agent's reason for asking."""
    awaited: bool = False
    """Whether the user was waiting for a person's reply."""


class Journal:
    """A set of hooks to override. Each runs on a database thread, and may be rolled back."""

    def turn_committed(self, connection: Connection, turn: Turn) -> None:
        """A step was committed. `turn.writes` holds what it adds."""

    def gate_decided(self, connection: Connection, gate_request: GateRequest, decision: GateDecision) -> None:
        pass

    def wait_closed(
        self, connection: Connection, conversation_id: str, wait: Wait, closing: Closing, by: Caller | None
    ) -> None:
        pass

    def abandoned(self, connection: Connection, conversation: AnyRow, withdrawn: int) -> None:
        pass

    def schedule_lapsed(
        self, connection: Connection, conversation: AnyRow, schedule: Schedule, removed: bool
    ) -> None:
        """It has skipped its first time for a lapse or, long after, has been `removed` for that."""

    def takeover_changed(self, connection: Connection, conversation: AnyRow, event: TakeoverEvent) -> None:
        pass

    def subject_erased(self, connection: Connection, subject: str) -> None:
        pass


class Journals(Journal):
    """A journal that passes each hook on to all of its members, in order."""

    def __init__(self, members: Sequence[Journal]) -> None:
        for name in (name for name in vars(Journal) if not name.startswith("_")):
            setattr(self, name, partial(_call_each, [getattr(member, name) for member in members]))


def _call_each(hooks: list[Callable[..., None]], *args: object, **kwargs: object) -> None:
    for hook in hooks:
        hook(*args, **kwargs)
