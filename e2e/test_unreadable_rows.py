"""A row that this release cannot decode, as after a rollback, stops nothing but what needs it."""

import contextlib
import sqlite3
import threading

import pytest

from e2e.harness.browsing import Reader
from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call, Reply, asking_for
from e2e.harness.waiting import eventually, unique

LATER = '{"kind": "from a later release", "frames": 7, "summary": 7, "secret": "do not log"}'
MANIFESTS = [
    count_tool("refund", approval="always", approverRoles=["manager"]),
    count_tool("reserve", compensatedBy="release"),
    count_tool("release", allowedRoles=[]),
]


@pytest.fixture(scope="module")
def stack(engine, new_module_stack):
    stack = new_module_stack(engine, manifests=MANIFESTS)
    yield stack
    assert "do not log" not in stack.logs()


def change(stack, statement, *values):
    with (
        contextlib.closing(sqlite3.connect(stack.data_dir / "orchestrator.sqlite", timeout=30)) as store,
        store,
    ):
        assert store.execute(statement, values).rowcount


def conversation_id(stack, session):
    with contextlib.closing(sqlite3.connect(stack.data_dir / "orchestrator.sqlite")) as store:
        return store.execute("SELECT id FROM conversations WHERE session_id = ?", [session]).fetchone()[0]


def check_it_can_be_read_and_erased(stack, session):
    reader = Reader(stack.url)
    with reader.http:
        reader.sign_in(stack.customer.token)
        for path in ("/sessions/", f"/sessions/c/{session}"):
            assert reader.http.get(path).status_code == 200
    assert stack.customer.http.delete(f"/conversations/{session}").is_success


@pytest.mark.parametrize("column", ["input", "caller", "progress"])
def test_a_queued_turn_is_set_aside_and_the_next_is_answered(stack, column):
    user, session, rest = stack.customer, unique(), threading.Event()
    user.invoke(f"Think. {stack.model.script(Reply('One moment.', hold=rest), None)}", session)
    broken, cancelled, after = (user.invoke(text, session) for text in ("Broken.", "Cancelled.", "After."))
    change(stack, f"UPDATE turns SET {column} = ? WHERE id IN (?, ?)", LATER, broken, cancelled)

    assert user.http.post(f"/invoke/{cancelled}/cancel").is_success
    rest.set()

    assert user.wait(broken)["error"].startswith("unreadable_turn: ")
    assert user.wait(cancelled)["error"] == "cancelled"
    assert user.wait(after)["result"] == "echo: After."
    assert f"Turn {broken} cannot be read" in stack.logs()
    check_it_can_be_read_and_erased(stack, session)


def test_a_running_turn_is_set_aside_and_its_saga_is_undone(stack):
    user, session, label, rest = stack.customer, unique(), unique(), threading.Event()
    script = stack.model.script(Call("reserve", label=label), Reply("One moment.", hold=rest), None)
    turn = user.invoke(f"Buy. {script}", session)
    eventually(lambda: len(script.requests) == 2, "the second model call")

    change(stack, "UPDATE turns SET progress = ?, revision = 1 WHERE id = ?", LATER, turn)
    rest.set()

    assert "`reserve` was undone" in user.wait(turn)["result"]
    assert user.ask("Next.", session)["result"] == "echo: Next."


@pytest.mark.parametrize(
    ("table", "column", "which"),
    [
        ("turns", "ending", "1"),
        ("runs", "body", "1"),
        ("runs", "outcome", "1"),
        *(("messages", "body", f"position = {position}") for position in range(5)),
    ],
)
def test_a_conversation_goes_on_after_an_unreadable_past(stack, table, column, which):
    user, session = stack.customer, unique()
    user.ask(asking_for(Call("count-python", label="a"), Call("count-python", label="b")), session)
    key = conversation_id(stack, session)

    change(stack, f"UPDATE {table} SET {column} = ? WHERE conversation_id = ? AND {which}", LATER, key)
    change(stack, "UPDATE conversations SET memory = ? WHERE id = ?", LATER, key)

    assert user.chat("Next.", session).endswith("echo: Next.")
    check_it_can_be_read_and_erased(stack, session)


def test_an_unreadable_approval_hides_no_other_and_one_with_no_way_back_runs_nothing(stack):
    user, sessions = stack.customer, [unique(), unique()]
    hidden, shown = (
        user.ask(asking_for(Call("refund", label=each)), each)["waits"][0]["id"] for each in sessions
    )
    change(stack, "UPDATE waits SET body = ?, deadline = 0 WHERE id = ?", LATER, hidden)
    change(stack, "UPDATE waits SET bookmark = ? WHERE id = ?", LATER, shown)

    assert [wait["id"] for wait in stack.manager.get("/approvals")["data"]] == [shown]
    decided = stack.manager.http.post(f"/approvals/{shown}", json={"approve": True}).json()

    assert user.wait(decided["turn_id"])["error"].startswith("unreadable_turn: ")
    for session in sessions:
        assert user.ask("Next.", session)["result"] == "echo: Next." and not stack.runs(session)
        check_it_can_be_read_and_erased(stack, session)
