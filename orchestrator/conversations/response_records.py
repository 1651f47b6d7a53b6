"""A response as it stands. It is one turn, or several if its request answered approvals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

from sqlalchemy import Connection

from engines.loop.inputs import Resumption
from engines.loop.relay import BREAK
from engines.loop.turn import Ending
from engines.loop.waits import WaitKind
from orchestrator.conversations.calls import ToolCall, calls_of
from orchestrator.conversations.values import StoredResponse, TurnRecord
from orchestrator.store import histories, records


@dataclass(frozen=True, slots=True)
class ResponseRecord:
    turn: TurnRecord
    """Its own turn, which is the last."""
    stored: StoredResponse
    ending: Ending | None
    """The endings of all its turns, as one."""
    calls: Sequence[ToolCall] = ()
    """The calls of all its turns, if it shows them."""


def read(
    connection: Connection, turn: TurnRecord, stored: StoredResponse, *, with_calls: bool = True
) -> ResponseRecord:
    earlier = [records.turn(connection, key, with_input=False) for key in stored.earlier]
    endings = [each.ending for each in (*earlier, turn) if each and each.ending]
    calls: dict[str, ToolCall] = {}
    for key in (*stored.earlier, turn.id) if stored.shows_calls and with_calls else ():
        if history := histories.of_turn(connection, turn.conversation_id, key):
            calls |= {call.id: call for call in calls_of(history)}
    return ResponseRecord(turn, stored, joined(endings) if turn.ending else None, [*calls.values()])


def joined(endings: Sequence[Ending]) -> Ending:
    return reduce(_followed_by, endings)


def approvals_of(connection: Connection, turn_ids: Sequence[str]) -> dict[str, str]:
    """The approvals that these turns resume from, by the id of the call."""
    inputs = [turn.input for key in turn_ids if (turn := records.turn(connection, key))]
    closed = [each.wait for given in inputs if isinstance(given, Resumption) for each in given.resolutions]
    return {wait.task_id: wait.id for wait in closed if wait.kind is WaitKind.APPROVAL}


def _followed_by(first: Ending, second: Ending) -> Ending:
    return replace(
        second,
        result=BREAK.join(filter(None, (first.result, second.result))),
        reasoning=BREAK.join(filter(None, (first.reasoning, second.reasoning))),
        failure=first.failure or second.failure,
        usage=first.usage + second.usage,
        announced=first.announced + second.announced,
        files=tuple(dict.fromkeys(first.files + second.files)),
    )
