"""An erasure never drops an undoing, and neither an agent nor its stream outlives the right to it."""

import contextlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.agents.errands import GATE, Errand, peer_agent
from e2e.harness.browsing import Reader
from e2e.harness.catalog import count_tool
from e2e.harness.replies import Call, Stall, asking_for
from e2e.harness.waiting import eventually, unique

UNDO = {"allowedRoles": [], "parameters": {"type": "object"}}
# It ends when the file that the undone call named exists.
SLOW_UNDO = """import json, os, sys, time
while not os.path.exists(json.loads(sys.argv[-1])["input"]["gate"]): time.sleep(0.02)"""


@pytest.fixture(scope="module")
def stack(new_module_stack, engine):
    manifests = [
        count_tool("book", compensatedBy="unbook"),
        count_tool("unbook", **UNDO),
        count_tool("book-far", compensatedBy="unbook-slowly"),
        count_tool("unbook-slowly", **UNDO, command=["python", "-ISc", SLOW_UNDO]),
        count_tool("book-for-good", compensatedBy="broken-undo"),
        count_tool("broken-undo", **UNDO, command=["false"]),
        count_tool("pay", approval="always", onFailure="compensate"),
        count_tool("tip", approval="always"),
        peer_agent("resident"),
    ]
    env, people = {"AGENT_CANCEL_GRACE_SECONDS": 0.2}, {"leaver": ["customer"]}
    return new_module_stack(engine, manifests=manifests, nats=True, env=env, identities=people)


@contextlib.contextmanager
def store(stack):
    with (
        contextlib.closing(sqlite3.connect(stack.data_dir / "orchestrator.sqlite", 30)) as database,
        database,
    ):
        yield database


def is_stored(stack, text):
    with store(stack) as database:
        return any(text in line for line in database.iterdump())


def undone(stack, label):
    return [run for run in stack.runs(tool="unbook") if run["arguments"]["input"]["label"] == label]


def stalled_after(stack, user, session, *calls, **options):
    script = stack.model.script(*calls, Stall())
    turn = user.invoke(f"Go {script}", session, **options)
    eventually(lambda: len(script.requests) > len(calls), "the calls to be made")
    return turn


def not_undone(stack, **filters):
    entries = stack.operator.get("/audit", action="erasure", outcome="not_undone", **filters)["data"]
    return [(each["name"], each["detail"]["code"]) for each in entries]


def test_an_undoing_that_outlasts_the_request_finishes_or_is_audited_even_across_a_crash(
    stack, tmp_path, request
):
    for name in ("gate", "never"):  # The undoings are detached, and would wait for ever.
        request.addfinalizer((tmp_path / name).touch)
    customer, leaver, gate = stack.customer, stack.user("leaver"), tmp_path / "gate"
    session, mine, theirs, stuck = (unique() for _ in range(4))
    once = {"Idempotency-Key": unique()}
    slow, never = Call("book-far", gate=str(gate)), Call("book-far", gate=str(tmp_path / "never"))
    [approval] = customer.ask(asking_for(Call("tip")), session)["waits"]
    turn = stalled_after(stack, customer, session, Call("book", label=mine), slow, headers=once)
    stalled_after(stack, leaver, unique(), Call("book", label=theirs), slow)
    stalled_after(stack, stack.other_customer, stuck, Call("book", label=stuck), never)
    owner, signed_in = Reader(stack.url), Reader(stack.url)
    link = owner.submit(owner.sign_in(customer.token, f"/c/{session}"), "/share", seconds=600).values(
        "value"
    )[-1]
    signed_in.sign_in(leaver.token)

    with ThreadPoolExecutor() as pool:
        users = customer, leaver, stack.other_customer
        paths = f"/conversations/{session}", "/subjects/leaver", f"/conversations/{stuck}"
        answers = list(pool.map(lambda user, path: user.http.delete(path), users, paths))

    assert [(a.status_code, a.json()) for a in answers] == [(202, {"conversations": 1, "pending": 1})] * 3
    assert customer.http.get(f"/invoke/{turn}").status_code == owner.get(link).status == 404
    assert owner.get(f"/approvals/{approval['id']}").status == 404
    assert leaver.get("/conversations")["data"] == [] and signed_in.get("/").path == "/sessions/sign-in"
    assert customer.ask("A new one", session, headers=once)["number"] == 1
    operator = Reader(stack.url)
    for page in (operator.sign_in(stack.operator.token, "/all"), operator.get(f"/all?q={turn}")):
        assert page.status == 200 and "erased:" not in page.response.text
    assert is_stored(stack, mine) and undone(stack, mine) == []

    stack.kill()
    with store(stack) as database:
        database.execute("UPDATE erasures SET ordered_at = ordered_at - 86400 WHERE subject = 'customer-2'")
    stack.start()
    gate.touch()

    for text in (mine, theirs, stuck, "leaver"):
        eventually(lambda text=text: not is_stored(stack, text), "the rows to go")
    assert [len(undone(stack, label)) for label in (mine, theirs, stuck)] == [1, 1, 0]
    assert not_undone(stack, subject="customer-1") == not_undone(stack, subject="leaver") == []
    assert not_undone(stack, subject="customer-2") == [("book-far", "unfinished"), ("book", "not_started")]
    assert customer.get(f"/conversations/{session}")["turns"][0]["result"] == "echo: A new one"


def test_a_compensation_that_fails_during_an_erasure_is_audited(stack):
    session, label = unique(), unique()
    stalled_after(stack, stack.gateway, session, Call("book", label=label), Call("book-for-good"))

    assert stack.gateway.http.delete(f"/conversations/{session}").is_success

    eventually(lambda: not is_stored(stack, label), "the rows to go")
    assert [name for name, _ in not_undone(stack, subject="gateway-1")] == ["book-for-good"]
    assert len(undone(stack, label)) == 1


def test_erasure_undoes_a_saga_whose_payment_still_waits_and_no_other(stack):
    session, unpaid, settled = unique(), unique(), unique()
    for label, last in ((settled, "tip"), (unpaid, "pay")):
        script = stack.model.script(Call("book", label=label), [Call(last, label=label), Call("tip")])
        assert len(stack.customer.ask(f"Go {script}", session)["waits"]) == 2

    assert stack.customer.http.delete(f"/conversations/{session}").is_success

    eventually(lambda: not is_stored(stack, session), "the rows to go")
    assert (len(undone(stack, unpaid)), undone(stack, settled)) == (1, [])
    assert stack.runs(tool="pay") == stack.runs(tool="tip") == []


def test_erasure_stops_an_agent_that_stayed_after_its_answer(stack):
    errand = Errand(stack, "resident", ["reply", "done"], ["stay_resident"])
    assert errand.run() == "done" and errand.saw("resident")

    assert stack.customer.http.delete(f"/conversations/{errand.session}").json() == {"conversations": 1}

    assert errand.ended()


def test_an_agents_stream_sends_nothing_once_the_role_for_it_is_gone(stack):
    path = stack.add(peer_agent("talker"))
    word = ["send", {"type": "opencode_event", "event": "secret"}]
    errand = Errand(stack, "talker", ["reply", "done"], ["until", GATE], word, ["stay_resident"])
    assert errand.run() == "done"
    events, query = f"/agent-runs/{errand.saw('started')['run_id']}/events", {"sessionId": errand.session}

    with stack.customer.http.stream("GET", events, params=query) as stream:
        lines = filter(None, stream.iter_lines())
        next(lines)
        stack.catalog.write(path.stem, peer_agent("talker", allowedRoles=["manager"]))
        stack.await_catalog()
        errand.proceed()
        assert next(line for line in lines if not line.startswith(":")) == "event: error"
        assert "secret" not in "".join(lines)

    stack.customer.http.delete(f"/conversations/{errand.session}")
    assert errand.ended()
