"""Tools and agents as real ToolRuns and AgentRuns, with the documented Roles and a stand-in node."""

import json

import pytest

from e2e.agents.errands import GATE, GENERATIONS, Errand
from e2e.agents.pods import IN_CLUSTER, check_first_outcomes, pods
from e2e.graphs.support import graph, write_graphs
from e2e.harness.catalog import agent
from e2e.harness.collector import new_trace
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually, unique


@pytest.fixture(scope="module")
def namespace(servers):
    with pods(servers) as (namespace, _):
        namespace.create(agent("foreman", agentPrompt="You have a job run.", toolRefs=["job"]))
        yield namespace


@pytest.fixture(scope="module")
def stack(new_module_stack, engine, namespace, collector):
    stack = new_module_stack(engine, nats=True, env=namespace.environment() | collector.settings)
    yield stack
    stack.close()


def runs_of(namespace, errand, plural="toolruns"):
    return [run for run in namespace.list(plural) if errand.journal.name in json.dumps(run["spec"])]


def test_a_jobs_first_outcome_on_nats_is_its_result(stack, namespace):
    errands = check_first_outcomes(stack, "nats")
    assert [len(runs_of(namespace, errand)) for errand in errands] == [1, 1, 1]


@pytest.mark.parametrize(("name", "ending"), [("job", "succeed"), ("holding-pod", "reply")])
def test_a_pod_is_given_the_span_of_its_run(stack, collector, name, ending):
    errand = Errand(stack, name, ["env", "TRACEPARENT"], [ending, "below"])
    trace, headers = new_trace()

    result = stack.customer.ask(errand.request, headers=headers)["result"]

    [run] = collector.named(trace, f"execute_tool {name}")
    assert result == f"below | 00-{trace}-{run.id}-01"


def test_a_string_result_sets_or_clears_the_continuation_and_another_leaves_it(stack):
    session, results = unique(), ["<!-- continuation: t -->\n\none", [2], "three", "four"]
    errands = [Errand(stack, "job", ["succeed", result], session=session) for result in results]

    assert [errand.run() for errand in errands] == ["one", "[2]", "three", "four"]
    prefixes = [errand.saw("started")["text"].removesuffix(errand.input) for errand in errands]
    assert prefixes == ["", "<!-- continuation: t -->\n\n", "<!-- continuation: t -->\n\n", ""]


def test_text_is_never_expanded_and_a_credential_is_masked_and_then_removed(stack, namespace):
    token = unique("ghp-canary")
    assert stack.customer.http.put("/connections/github", json={"token": token}).is_success
    hostile = "$(GITHUB_TOKEN) $$ agent.*.> "
    errand = Errand(stack, "linked-job", ["env", "GITHUB_TOKEN"], ["succeed", "key"], prefix=hostile)

    result = errand.run()

    assert errand.saw("started")["text"] == errand.input
    assert token not in result and "unset" not in result
    [run] = runs_of(namespace, errand)
    assert token not in json.dumps(run)
    eventually(
        lambda: not namespace.get("secrets", f"{run['metadata']['name']}-identity"), "the Secret to go"
    )


@pytest.mark.parametrize(("name", "plural"), [("job", "toolruns"), ("holding-pod", "agentruns")])
def test_cancel_deletes_the_run(stack, namespace, name, plural):
    errand = Errand(stack, name, ["progress", "working"], ["until", GATE]).start()
    errand.saw("did progress")

    stack.customer.http.post(f"/invoke/{errand.turn_id}/cancel")

    assert errand.wait()["error"] == "cancelled" and errand.ended()
    eventually(lambda: not runs_of(namespace, errand, plural), "the run to be deleted")


@pytest.mark.parametrize("generation", GENERATIONS)
def test_a_pod_agent_asks_and_has_a_job_run(stack, namespace, generation):
    job = Errand(stack, "job", ["succeed", "from the job"])
    errand = Errand(
        stack, f"{generation}-pod", ["ask", "Go?"], ["call", ["job", job.input]], ["reply", "done"]
    )

    assert "Go?" in errand.run()
    assert "done | go on | ok: from the job" in errand.answer("go on").result()
    [run] = runs_of(namespace, errand, "agentruns")
    assert run["metadata"]["annotations"]["controller-agent.dev/session-id"] == errand.session
    assert run["spec"]["timeoutSeconds"] == 3600


def test_the_jobs_of_sub_agents_run_at_once_and_each_report_moves_its_own(stack, namespace):
    errands = [Errand(stack, "job", ["until", GATE], ["succeed", name]) for name in "ab"]
    scripts = [stack.model.script(Call("job", input=each.input), lambda r: r.results[0]) for each in errands]
    top = stack.model.script([Call("foreman", input=str(each)) for each in scripts], "Done.")
    turn = stack.customer.invoke(f"Go. {top}")
    assert all(each.saw("started") for each in errands)

    errands[1].proceed()
    eventually(lambda: scripts[1].requests[1:], "the second to go on")
    errands[0].proceed()

    assert stack.customer.wait(turn)["result"] == "Done." and top.requests[1].results == ["a", "b"]
    assert [len(runs_of(namespace, each)) for each in errands] == [1, 1]


def test_a_graphs_job_runs_once_through_a_kill_and_the_graph_gets_its_result(new_stack, engine, namespace):
    # A graph loads only from a folder, which then has to name the Job too.
    env = {name: value for name, value in namespace.environment().items() if name != "AGENT_CATALOG"}
    stack = new_stack(engine, nats=True, env=env, start=False)
    [job] = [each for each in IN_CLUSTER if each["metadata"]["name"] == "job"]
    write_graphs(stack, job, graph("with_tools", toolRefs=["job"]))
    errand = Errand(stack.start(), "job", ["until", GATE], ["succeed", "from the job"])
    script = stack.model.script(Call("job", input=errand.input), "Done.")
    turn = stack.customer.invoke(asking_for(Call("with_tools", input=f"Go. {script}")))
    errand.saw("started")

    stack.restart()
    errand.proceed()

    assert stack.customer.wait(turn)["result"] == "Done."
    assert [request.results for request in script.requests] == [[], ["from the job"]]
    assert len(errand.events("started")) == len(runs_of(namespace, errand)) == 1


def test_a_run_that_is_deleted_or_never_gets_its_image_is_reported_and_not_made_again(stack, namespace):
    unpullable = Errand(stack, "unpullable-pod").start()
    deleted = Errand(stack, "job", ["until", GATE]).start()
    deleted.saw("started")

    namespace.delete("toolruns", runs_of(namespace, deleted)[0]["metadata"]["name"])

    assert "was deleted" in deleted.result() and runs_of(namespace, deleted) == []
    assert "passed its deadline" in unpullable.result() and "never started" in unpullable.result()
