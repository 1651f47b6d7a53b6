"""Builds the `Turn` that a step works on from its rows. One that cannot be read is set aside."""

import logging

from sqlalchemy import Connection

from engines.loop.inputs import Input, Resumption, RunEvent
from engines.loop.limits import Limits
from engines.loop.progress import TurnState
from engines.loop.tasks import Frame
from engines.loop.turn import Turn
from engines.loop.values import Message
from orchestrator.store import transcripts
from orchestrator.store.codec import CALLER, INPUT, LEFT_OUT, MEMORY, NOBODY, NOWHERE, TURN_STATE, UNREADABLE
from orchestrator.store.journal import AnyRow

log = logging.getLogger(__name__)


def turn_of(row: AnyRow, conversation: AnyRow, limits: Limits) -> Turn:
    caller, given = CALLER.read(row.caller), INPUT.read(row.input)
    progress = TURN_STATE.read(row.progress) if row.progress else TurnState()
    turn = Turn(
        id=row.id,
        conversation_id=row.conversation_id,
        session_id=conversation.session_id,
        number=row.number,
        engine=row.engine,
        saga_id=row.saga_id,
        caller=caller or NOBODY,
        input=given or INPUT.load(row.input),
        limits=limits,
        silence_deadline=conversation.silence_deadline,
        memory=MEMORY.load(conversation.memory),
        progress=progress or TurnState(),
        cancel_requested=row.cancel_requested,
        revision=row.revision,
        trace=row.trace,
        accepted_at=row.created_at,
        last_steer=conversation.last_steer or 0,
        taken_over=bool(row.taken_over),
    )
    if not (caller and given and progress and _leads_somewhere(given)) and not turn.progress.failure:
        # It fails as any turn does, so its runs are stopped, its saga is undone and its webhook is sent.
        log.error("Turn %s cannot be read, and is set aside.", turn.id)
        turn.progress.frames = turn.progress.frames or [Frame()]
        turn.fail(str(UNREADABLE.code), UNREADABLE.text)
    return turn


def with_transcripts(connection: Connection, turn: Turn) -> Turn:
    for messages in transcripts.load(connection, turn).transcripts.values():
        leave_out_broken_rounds(messages)
    return turn


def _leads_somewhere(given: Input) -> bool:
    if isinstance(given, Resumption):
        return all(each.bookmark != NOWHERE for each in given.resolutions)
    return not (isinstance(given, RunEvent) and given.bookmark == NOWHERE)


def leave_out_broken_rounds(messages: list[Message]) -> None:
    """Leave out the round around an unreadable message, since models refuse a call without its result."""
    for unreadable in [at for at, message in enumerate(messages) if message is LEFT_OUT]:
        first, last = unreadable, unreadable + 1
        while first and messages[first - 1].role == "tool":
            first -= 1
        first -= bool(first and messages[first - 1].calls)
        while last < len(messages) and messages[last].role == "tool":
            last += 1
        messages[first:last] = [LEFT_OUT] * (last - first)
