"""A graph's work across kills, frozen workers, a change of engine and an erasure, on PostgreSQL."""

import asyncio
import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psycopg
import pytest

from e2e.accounts.leaks import histories, spellings
from e2e.accounts.support import from_secret
from e2e.graphs.support import decide, graph, tools_run, waits, write_graphs
from e2e.harness.catalog import agent
from e2e.harness.collector import new_trace
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique

OTHER = {"langgraph": "temporal", "temporal": "langgraph"}
KEY = f"canary_{secrets.token_urlsafe(30)}"
TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"


def stored(stack):
    with psycopg.connect(stack.database_url) as database:
        tables = [name for (name,) in database.execute(TABLES)]
        return repr([database.execute(f'SELECT * FROM "{name}"').fetchall() for name in tables]).encode()


@pytest.fixture(scope="module")
def after(engine, new_module_stack, collector):
    """A stack that was killed with graphs at every stage, and started on the other engine."""
    stack = new_module_stack(engine, postgres=True, start=False, identities={"leaver": ["customer"]})
    (stack.folder / "secrets/keys").mkdir(parents=True)
    (stack.folder / "secrets/keys/api").write_text(KEY)
    (stack.catalog.folder / "broken.py").write_text("import os\n\nos.no_such_thing\n")
    stack.env |= {"AGENT_SECRETS_DIR": stack.folder / "secrets", **collector.settings}
    write_graphs(
        stack,
        *map(graph, ["nested", "batched", "plain", "faulty"]),
        graph("memory", context={"greeting": "Hello"}),
        graph("calling", toolRefs=["count-python"]),
        graph("secretive", secretEnv=from_secret("KEY", "keys", "api")),
        agent("broken", graph="broken:graph"),
    )
    user, release = stack.start().customer, stack.folder / "release"
    for text in ("question", "Oslo"):
        user.chat(text, "question", model="nested")
    user.chat(asking_for(Call("pay", label="approval")), "approval", model="batched")
    user.chat("kept", model="memory")
    user.invoke(asking_for(Call("calling", input=json.dumps({"label": "cut", "until": str(release)}))), "cut")
    eventually(lambda: stack.runs("cut", "after"), "the node to be under way")

    stack.restart()
    eventually(lambda: len(stack.runs("cut", "after")) == 2, "the node to run again")
    release.touch()
    cut = user.wait(user.get("/conversations/cut")["turns"][0]["id"])
    stack.kill()
    stack.engine = OTHER[engine]
    return SimpleNamespace(stack=stack.start(), cut=cut)


def test_only_the_unfinished_node_runs_again_and_its_catalog_call_does_not(after):
    assert after.cut["result"] == "count-python ran cut"
    assert tools_run(after.stack, "cut") == ["prepare", "node", "count-python", "after", "node", "after"]


def test_open_interrupts_and_the_store_outlive_a_kill_and_a_change_of_engine(after):
    user = after.stack.customer

    assert user.chat("2", "question", model="nested") == "3 days in Oslo"
    assert decide(user, *waits(user, "approval"))["result"] == "pay ran approval"
    assert user.chat("next", model="memory") == "Hello customer-1, kept."
    assert tools_run(after.stack, "question") == ["prepare"] and tools_run(after.stack, "approval") == ["pay"]


def test_a_graph_that_does_not_import_is_named_and_left_out(after):
    assert "broken.py:3" in after.stack.logs() and "no_such_thing" in after.stack.logs()
    assert "broken" not in [each.id for each in after.stack.customer.openai.models.list()]


def test_nodes_and_calls_are_spans_of_the_turns_trace(after, collector):
    trace, headers = new_trace()
    after.stack.customer.chat(asking_for(Call("look", label="traced")), model="plain", extra_headers=headers)

    [run], [look] = collector.named(trace, "execute_tool plain"), collector.named(trace, "execute_tool look")
    nodes, chats = collector.named(trace, "node ", 3), collector.named(trace, "chat gpt-4o-mini", 2)

    assert [(node.name, node.parent) for node in nodes] == [
        (f"node {n}", run.id) for n in ("model", "tools", "model")
    ]
    assert [each.parent for each in (chats[0], look, chats[1])] == [node.id for node in nodes]
    assert chats[0].attributes["gen_ai.usage.input_tokens"] > 0
    assert not any(b"traced" in body for body in collector.bodies)


def test_a_credential_reaches_the_graph_and_nothing_that_is_kept(after):
    stack = after.stack

    assert stack.customer.chat("count", model="secretive") == f"{len(KEY)} characters"
    kept = stored(stack) + asyncio.run(histories(stack.servers.temporal.address, stack.task_queue))
    assert b"secretive" in kept and not any(form in kept for form in spellings(KEY))
    assert KEY not in stack.customer.chat("ask", unique(), model="secretive") + stack.logs()


def test_erasure_deletes_threads_and_the_store_even_under_a_running_graph(after, tmp_path):
    stack, label, release = after.stack, unique(), tmp_path / "release"
    leaver = stack.user("leaver")
    leaver.chat(label, "noted", model="memory")
    leaver.chat(label, "asked", model="nested")
    with ThreadPoolExecutor() as pool:
        pool.submit(leaver.chat, json.dumps({"label": label, "until": str(release)}), "busy", model="faulty")
        eventually(lambda: stack.runs(label, "misbehave"))
        assert label.encode() in stored(stack)

        assert stack.operator.http.delete("/subjects/leaver").is_success
        release.touch()

    eventually(lambda: label.encode() not in stored(stack))
    assert leaver.chat("back", model="memory") == "Hello leaver, None."


def test_a_frozen_worker_that_wakes_makes_no_catalog_call_and_saves_nothing(new_stack, tmp_path):
    """Only Temporal has workers that take over from a frozen one while it keeps its connections."""
    stack, release = new_stack("temporal", postgres=True, workers=2, start=False), tmp_path / "release"
    write_graphs(stack, graph("late_caller", toolRefs=["count-python"]))
    turn = stack.start().customer.invoke(asking_for(Call("late_caller", input=str(release))))
    [first] = eventually(lambda: stack.runs(tool="before"))
    [frozen] = [worker for worker in stack.workers if worker.pid == first["pid"]]

    with frozen.frozen():
        eventually(lambda: len(stack.runs(tool="before")) == 2, "the other worker to take over")
        release.touch()
        assert stack.customer.wait(turn)["result"].startswith("count-python ran")
    eventually(lambda: len(stack.runs(tool="tried")) == 2, "the first worker to try its call")

    assert len(stack.runs(tool="count-python")) == 1
    assert f"from-{first['pid']}".encode() not in stored(stack)
