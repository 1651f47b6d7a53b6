"""Stores a step's work: one compare-and-set on its turn, and all that goes into the same transaction."""

from sqlalchemy import Connection, bindparam, select, update

from engines import clock
from engines.loop.progress import TurnState
from engines.loop.resting import Move, Rest
from engines.loop.steering import is_due
from engines.loop.turn import Turn
from engines.ports import Superseded
from orchestrator.store import (
    graph_threads,
    held_turns,
    queue,
    runs,
    schedule_calls,
    steering,
    takeovers,
    transcripts,
    waits,
)
from orchestrator.store.beginning import agenda_of
from orchestrator.store.codec import ENDED_STATE, ENDING, MEMORY, TURN_STATE
from orchestrator.store.journal import AnyRow, Journal
from orchestrator.store.queue import FAILED, QUEUED, SET_CONVERSATION, SET_TURN, SUCCEEDED
from orchestrator.store.tables import turns

_ADVANCE = SET_TURN.where(turns.c.revision == bindparam("known")).returning(steering.LAST_STEER)


def commit(
    connection: Connection, journal: Journal, turn: Turn, revision: int
) -> tuple[Rest | None, steering.SteeringRead]:
    writes, now = turn.writes, clock.now()
    # One branch of a graph can fail while another waits.
    unawaited = {run.id for run in writes.ended if run.thread and turn.open_waits}
    takes_thread = graph_threads.taken_with_claims(turn)
    reorders = writes.ending or writes.memory or writes.withdraw_saga or unawaited or takes_thread
    replans = writes.scheduled or writes.unscheduled
    locks = reorders or replans or writes.person_wanted or is_due(turn)
    conversation = queue.lock(connection, turn.conversation_id) if locks else None
    if (found := steering.take(connection, turn, conversation)).messages:
        turn = found.give_to_copy(turn)
        writes = turn.writes
    change: dict[str, object] = {"key": turn.id, "known": turn.revision, "revision": revision}
    if writes.ending:
        change["status"] = FAILED if writes.ending.failure else SUCCEEDED
        kept = TurnState(milestones=turn.progress.milestones, prompts=turn.progress.prompts)
        kept.steered_by = turn.progress.steered_by
        change["progress"] = ENDED_STATE.dump(kept)
        change |= {"ending": ENDING.dump(writes.ending), "finished_at": now}
    else:
        change["progress"] = TURN_STATE.dump(turn.progress)
    if not (row := connection.execute(_ADVANCE, change | {"ours": turn.conversation_id}).first()):
        if revision_of(connection, turn) == revision:
            last_steer = connection.scalar(select(steering.LAST_STEER), {"ours": turn.conversation_id})
            return None, found._replace(last_steer=last_steer or 0)
        raise Superseded
    transcripts.save(connection, turn)
    runs.save(connection, turn)
    if replans:
        schedule_calls.save(connection, journal, turn)
    if writes.memory and not writes.ending:
        connection.execute(
            SET_CONVERSATION, {"key": turn.conversation_id, "memory": MEMORY.dump(turn.memory)}
        )
    if unawaited:
        left = waits.open_in(connection, turn.conversation_id)
        waits.withdraw(connection, journal, [each for each in left if each.wait.run_id in unawaited])
    if writes.withdraw_saga:
        waits.withdraw(connection, journal, open_waits_of_saga(connection, turn))
        ours = turns.c.conversation_id == turn.conversation_id, turns.c.saga_id == turn.saga_id
        # Each leaves the saga, or its cancel would also undo what this turn goes on to do.
        called_off = {"cancel_requested": True, "saga_id": turns.c.id}
        connection.execute(update(turns).where(*ours, turns.c.status == QUEUED).values(called_off))
    for gate_request, decision in writes.decisions:
        journal.gate_decided(connection, gate_request, decision)
    if writes.person_wanted and conversation:
        takeovers.ask(connection, journal, conversation, turn)
    journal.turn_committed(connection, turn)
    rest = _end(connection, journal, turn, conversation, now) if writes.ending and conversation else None
    return rest, found._replace(last_steer=row[0] or 0)


def _end(connection: Connection, journal: Journal, turn: Turn, conversation: AnyRow, now: float) -> Rest:
    waits.add(connection, turn)
    steering.end(connection, turn, conversation, now)
    runs.park(connection, journal, turn)
    agenda = agenda_of(connection, conversation)
    # After a change of engine, the new one has yet to set its timers.
    at_once = agenda.next_move(now) is not Move.REST or conversation.engine != turn.engine
    due = now if at_once else agenda.due
    change = {"key": turn.conversation_id, "active_turn": None, "due_at": due, "updated_at": now}
    if turn.writes.memory:
        change["memory"] = MEMORY.dump(turn.memory)
    connection.execute(SET_CONVERSATION, change)
    if conversation.unrecorded_from:
        held_turns.record(connection, turn.conversation_id)
    return Rest(now) if at_once else agenda.rest()


def revision_of(connection: Connection, turn: Turn) -> int | None:
    revision: int | None = connection.scalar(select(turns.c.revision).where(turns.c.id == turn.id))
    return revision


def open_waits_of_saga(connection: Connection, turn: Turn) -> list[waits.StoredWait]:
    return [each for each in waits.open_in(connection, turn.conversation_id) if each.saga_id == turn.saga_id]
