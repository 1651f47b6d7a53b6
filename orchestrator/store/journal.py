"""Lets other records be written in the same transaction as the event that they describe."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row

from engines.loop.gate import GateDecision, GateRequest
from engines.loop.turn import Turn
from engines.loop.values import Caller
from engines.loop.waits import Closing, Wait

AnyRow = Row[*tuple[Any, ...]]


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

    def subject_erased(self, connection: Connection, subject: str) -> None:
        pass


@dataclass(frozen=True)
class Journals(Journal):
    members: tuple[Journal, ...]

    def turn_committed(self, connection: Connection, turn: Turn) -> None:
        for member in self.members:
            member.turn_committed(connection, turn)

    def gate_decided(self, connection: Connection, gate_request: GateRequest, decision: GateDecision) -> None:
        for member in self.members:
            member.gate_decided(connection, gate_request, decision)

    def wait_closed(
        self, connection: Connection, conversation_id: str, wait: Wait, closing: Closing, by: Caller | None
    ) -> None:
        for member in self.members:
            member.wait_closed(connection, conversation_id, wait, closing, by)

    def abandoned(self, connection: Connection, conversation: AnyRow, withdrawn: int) -> None:
        for member in self.members:
            member.abandoned(connection, conversation, withdrawn)

    def subject_erased(self, connection: Connection, subject: str) -> None:
        for member in self.members:
            member.subject_erased(connection, subject)
