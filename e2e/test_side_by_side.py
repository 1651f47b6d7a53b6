"""In the middle of a rollout, processes on both engines share one store."""

import psycopg

from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually
from orchestrator.store.lock import ENGINE_LOCK

LOCK_HELD = """
SELECT 1 FROM pg_locks JOIN pg_database ON pg_database.oid = database
WHERE datname = current_database() AND (classid::bigint << 32 | objid::bigint) = %s
"""


def test_the_process_that_holds_the_lock_to_drain_also_runs_what_langgraphs_processes_accept(new_stack):
    stack = new_stack("langgraph", apis=2, postgres=True, start=False, env={"AGENT_DRAIN_SECONDS": 0})
    flipped, unflipped = stack.apis
    release = stack.folder / "release"

    def start(api, engine):
        stack.engine = engine
        api.env = {**stack.environment(), "AGENT_HTTP_PORT": str(api.port)}
        api.start()

    start(unflipped, "langgraph")
    old, new = stack.user("customer-1", api=1), stack.user("customer-1", api=0)
    in_flight = old.invoke(asking_for(Call("sleep", until=str(release))))
    eventually(stack.runs, "the tool to start")
    unflipped.terminate()
    start(flipped, "temporal")
    with psycopg.connect(stack.database_url, autocommit=True) as store:
        eventually(lambda: store.execute(LOCK_HELD, [ENGINE_LOCK]).fetchone(), "the lock to change hands")
    start(unflipped, "langgraph")
    eventually(lambda: "waits for the lock" in unflipped.output())

    assert old.chat("Hello.", "meanwhile") == "echo: Hello."

    # Left alone, it would have been stranded, until Temporal adopted it many seconds later.
    assert new.get("/conversations/meanwhile")["engine"] == "langgraph"
    release.touch()
    assert new.wait(in_flight)["result"] == "sleep ran"
