"""Passes what a commit has just written to those in this process who would read it straight back.

An entry lasts only while a request holds it. Whoever finds none reads the store, so nothing depends on one.
"""

from dataclasses import dataclass
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from orchestrator.store.journal import AnyRow
from orchestrator.store.records import TurnRecord

T = TypeVar("T")


@dataclass(eq=False)
class Slot(Generic[T]):
    value: T | None = None

    def take(self) -> T | None:
        value, self.value = self.value, None
        return value


class Handoffs:
    def __init__(self) -> None:
        self.begun = WeakValueDictionary[str, Slot[tuple[AnyRow, AnyRow]]]()
        """The rows of a new conversation's turn and of the conversation, by its id, for the engine."""
        self.ended = WeakValueDictionary[str, Slot[TurnRecord]]()
        """A turn's last record, by its id, for its followers."""
