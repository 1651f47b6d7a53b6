"""Temporal workflows as tools, through the whole service. test_workflow_faults.py has the rarer cases."""

import threading
from datetime import UTC, datetime, timedelta

import pytest

from e2e.harness.catalog import agent
from e2e.harness.replies import Call, Reply, asking_for
from e2e.harness.waiting import eventually, unique
from e2e.harness.workflow_worker import ShippingWorker

APPROVAL_SECONDS = 600


@pytest.fixture(scope="module")
def worker(servers):
    with ShippingWorker(servers.temporal.address) as worker:
        yield worker


@pytest.fixture(scope="module")
def shop(new_module_stack, engine, servers, worker):
    manifests = [
        worker.tool("ship"),
        agent("shipper", agentPrompt="You ship.", toolRefs=["ship"]),
        worker.tool("book", approval="always", approverRoles=["manager"], compensatedBy="unbook"),
        worker.tool("unbook", allowedRoles=[]),
        worker.tool("pay", onFailure="compensate"),
        worker.tool("plain", parameters=None),
        worker.tool("insure", approval="always", approvalTimeoutSeconds=APPROVAL_SECONDS),
        worker.tool("unserved", task_queue="nobody-polls-this"),
    ]
    return new_module_stack(engine, manifests=manifests, env={"TEMPORAL_ADDRESS": servers.temporal.address})


def waiting(shop, worker, session=None):
    """A turn whose workflow waits for its signal, and that workflow's id."""
    label = unique()
    turn = shop.customer.invoke(asking_for(Call("ship", label=label, wait=True)), session)
    return turn, worker.id_of(label)


def test_a_workflow_gets_the_arguments_as_one_object_under_its_runs_id(shop, worker):
    label = unique()
    script = shop.model.script(
        [Call("ship", label=label, result={"eta": 2}), Call("plain", input=label)], "Sent."
    )

    assert shop.customer.chat(f"Ship it. {script}") == "Sent."

    assert script.requests[1].results == ['{"eta":2}', "shipped"]
    assert {"input": label} in [order for _, order in worker.orders]
    assert worker.id_of(label).startswith("run-") and worker.id_of(label) in shop.logs()


def test_a_sub_agent_hears_of_its_workflow_while_another_thinks_and_while_all_wait(shop, worker):
    labels, thought = [unique() for _ in range(3)], threading.Event()
    shippers = [shop.model.script(Call("ship", label=label, wait=True), label) for label in labels]
    thinker = shop.model.script(Reply("Thought it over.", hold=thought))
    top = shop.model.script([Call("shipper", input=str(each)) for each in (*shippers, thinker)], "Sent.")
    turn = shop.customer.invoke(f"Ship them. {top}")

    for label, shipper in zip(labels[::-1], shippers[::-1], strict=True):
        worker.call(worker.id_of(label), "signal", "release")
        eventually(lambda script=shipper: len(script.requests) == 2, "its sub-agent to go on")
        thought.set()

    assert shop.customer.wait(turn)["result"] == "Sent."
    assert top.requests[1].results == [*labels, "Thought it over."] and len(thinker.requests) == 1


def test_an_approved_workflow_is_undone_by_another_when_a_third_fails(shop, worker):
    label = unique()
    script = shop.model.script(Call("book", label=label), Call("pay", fail="No funds."), "Sorry.")
    (wait,) = shop.customer.ask(f"Book it. {script}", unique())["waits"]
    assert worker.labels()[label] == 0

    shop.manager.http.post(f"/approvals/{wait['id']}", json={"approve": True}).raise_for_status()

    (told,) = eventually(lambda: script.requests[2:], "the model to be told")[0].results
    assert "Error (tool_failed): OutOfStock: No funds." in told and "`book` was undone by `unbook`" in told
    undoing = {"input": {"label": label}, "result": "shipped"}
    assert [order for _, order in worker.orders].count(undoing) == 1


def test_an_approval_beside_a_workflow_has_its_whole_time_once_the_workflow_has_ended(shop, worker):
    label = unique()
    turn = shop.customer.invoke(asking_for(Call("insure"), Call("ship", label=label, wait=True)), unique())
    workflow = worker.id_of(label)

    released_at = datetime.now(UTC)
    worker.call(workflow, "signal", "release")

    (wait,) = shop.customer.wait(turn)["waits"]
    assert datetime.fromisoformat(wait["deadline"]) >= released_at + timedelta(seconds=APPROVAL_SECONDS)


def test_a_cancel_and_an_erasure_each_cancel_the_workflow(shop, worker):
    session = unique()
    (turn, cancelled), (_, erased) = waiting(shop, worker), waiting(shop, worker, session)

    shop.customer.http.post(f"/invoke/{turn}/cancel").raise_for_status()
    shop.customer.http.delete(f"/conversations/{session}").raise_for_status()

    assert shop.customer.wait(turn)["error"] == "cancelled"
    eventually(
        lambda: worker.status(cancelled) == worker.status(erased) == "CANCELED", "both to be cancelled"
    )


def test_tool_run_waits_for_the_result_and_doctor_names_the_queue_with_no_worker(shop, worker):
    ran = shop.cli("tool", "run", "ship", '{"result": "by hand"}', "--role", "customer")
    assert (ran.returncode, ran.stdout.strip()) == (0, "by hand"), ran.stderr

    report = " ".join(shop.cli("doctor").stdout.split())
    assert f'A worker polls "{worker.task_queue}"' in report
    assert 'No worker polls "nobody-polls-this", which "unserved" needs' in report


def test_workflows_run_once_through_a_kill_and_a_change_of_engine(shop, worker, engine):
    ends_unseen, ends_later, is_cancelled = (waiting(shop, worker) for _ in range(3))
    ran = len(worker.orders)

    shop.kill()
    worker.call(ends_unseen[1], "signal", "release")
    eventually(lambda: worker.status(ends_unseen[1]) == "COMPLETED")
    shop.change_engine({"langgraph": "temporal", "temporal": "langgraph"}[engine])

    assert "shipped" in shop.customer.wait(ends_unseen[0])["result"]
    worker.call(ends_later[1], "signal", "release")
    shop.customer.http.post(f"/invoke/{is_cancelled[0]}/cancel").raise_for_status()
    assert "shipped" in shop.customer.wait(ends_later[0])["result"]
    eventually(lambda: worker.status(is_cancelled[1]) == "CANCELED", "the workflow to be cancelled")
    assert len(worker.orders) == ran
