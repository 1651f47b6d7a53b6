"""A list of sagas goes back only so many turns."""

from contextlib import closing

from sqlalchemy import insert, update

from engines.loop.inputs import UserMessage
from engines.loop.values import Caller
from orchestrator.store import queue, saga_lists, tables
from orchestrator.store.database import Database, parse_url
from orchestrator.store.intake import Intake
from orchestrator.store.journal import Journal
from orchestrator.store.saga_lists import SagaFilter, newest
from orchestrator.store.schema import migrate


def add_sagas(connection, session_id, count):
    key = Intake(Journal(), "", 60, 1).add_conversation(connection, "ana", session_id, False)
    return key, [queue.add_turn(connection, key, Caller("ana"), UserMessage("Hi")) for _ in range(count)]


def test_old_sagas_are_left_out_unless_they_wait_or_their_session_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(saga_lists, "MAX_LISTED_TURNS", 4)
    with (
        closing(Database(parse_url(f"sqlite:///{tmp_path}/db"))) as store,
        store.engine.begin() as connection,
    ):
        store.begin(connection, writing=True)
        migrate(connection)
        (key, [waiting]), (_, older), (_, newer) = (
            add_sagas(connection, *each) for each in (("old", 1), ("older", 3), ("newer", 2))
        )
        connection.execute(update(tables.turns).values(finished_at=tables.turns.c.created_at))
        wait = {"conversation_id": key, "turn_id": waiting, "saga_id": waiting, "kind": "question"}
        rest = {"id": "w", "status": "open", "deadline": 0, "body": "", "bookmark": "", "created_at": 0}
        connection.execute(insert(tables.waits).values(wait | rest))

        def listed(after=None, **wanted):
            page, total = newest(connection, "ana", SagaFilter(**wanted), after, 9)
            return [saga_id for _, saga_id in page], total

        assert listed() == ([*older[1:], *newer][::-1], 4)
        assert listed(after=(0, "")) == ([], 4)
        assert listed(session_id="older") == (older[::-1], 3)
        assert listed(status="waiting") == ([waiting], 1)
