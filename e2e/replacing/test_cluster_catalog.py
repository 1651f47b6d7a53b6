"""A catalog in a cluster, with the names and references that the existing platform allows."""

import pytest

from e2e.agents.errands import GATE, Errand
from e2e.agents.pods import POD, pods
from e2e.harness.catalog import agent, manifest, skill, tool
from e2e.harness.replies import Call, Reply, asking_for
from e2e.harness.waiting import unique
from e2e.replacing.test_catalog import publishing, streamed


@pytest.fixture(scope="module")
def namespace(servers):
    match = {"source": "forge", "event": "issues"}
    with pods(servers) as (namespace, _):
        for each in (
            tool("pages.publish", image="tool", **POD),
            agent("team.coder", image="holding", toolRefs=["pages.publish"], returnDirect=True, **POD),
            tool("team.coder", agentRef="team.coder"),
            skill("pages.publish", toolRefs=["pages.publish", "team.coder"]),
            skill("self-review", agentRefs=["team.coder"]),
            agent("staff-only", image="holding", allowedRoles=["manager"], **POD),
            tool("sidecar", runtime="node", package="sidecar", version="1.0.0") | {"kind": "LocalTool"},
            skill("sidecar-guide", toolRefs=["sidecar"]),
            skill("staffing", agentRefs=["staff-only"]),
            manifest("IntegrationRoute", "a.b", match=match, toolRef="team.coder", promptTemplate="{{text}}"),
        ):
            namespace.create(each)
        yield namespace


@pytest.fixture(scope="module")
def stack(new_module_stack, engine, namespace):
    stack = new_module_stack(engine, nats=True, env=namespace.environment())
    yield stack
    stack.close()


def test_an_agent_is_offered_before_the_skill_that_names_it_and_a_tool_after(stack):
    script = stack.model.script(Call("pages_publish_skill"), "Loaded.")

    stack.customer.chat(str(script))

    before, after = (each.tools.keys() for each in script.requests)
    assert {"team_coder", "self-review"} <= before and not {
        "staff-only",
        "staffing",
        "sidecar-guide",
    } & before
    assert after - before == {"pages_publish", "team_coder_tool"}


def test_a_renamed_entry_is_called_and_routed_to_and_runs_under_its_own_name(stack, namespace):
    job = Errand(stack, "pages_publish", ["succeed", "published"])
    coder = Errand(stack, "team_coder", ["call", ["pages.publish", job.input]], ["reply", "coded"])
    routed = Errand(stack, "team_coder_tool", ["reply", "routed"])
    event = {"source": "forge", "event": "issues", "text": routed.input}

    assert stack.customer.chat(coder.input, model="team.coder") == "coded | ok: published"
    assert stack.gateway.ask("An event.", event=event)["result"] == "routed"

    jobs = {each["metadata"]["name"]: each["metadata"]["labels"] for each in namespace.list("jobs")}
    for errand, kind in ((job, "tool"), (coder, "agent"), (routed, "agent")):
        [run] = [each for each in namespace.list(f"{kind}runs") if errand.journal.name in str(each)]
        name = "pages.publish" if errand is job else "team.coder"
        assert run["spec"][f"{kind}Ref"] == name
        assert jobs[run["status"]["jobName"]][f"core.controller-agent.dev/{kind}"] == name


def test_jobs_and_wrapped_agents_keep_a_token_for_each_key_through_a_kill(stack):
    session, tools = unique(), {"pages_publish": "succeed", "team_coder_tool": "reply"}

    def begin(key, *steps):
        errands = [
            Errand(stack, name, *steps, [ending, f"<!-- continuation: {name}/{key} -->\n\nDone."])
            for name, ending in tools.items()
        ]
        calls = (publishing(each.input, key, each.name) for each in errands)
        return errands, stack.customer.invoke(asking_for(*calls), session)

    def tokens(errands, turn):
        assert stack.customer.wait(turn)["result"] == "Done.\nDone."
        return [each.saw("started")["text"].removesuffix(each.input).split()[2:3] for each in errands]

    held, turn = begin("pancakes", ["until", GATE])
    assert all(each.saw("started") for each in held)
    stack.restart()
    for each in held:
        each.proceed()

    assert tokens(held, turn) == tokens(*begin("chili")) == [[], []]
    assert tokens(*begin("pancakes")) == [[f"{name}/pancakes"] for name in tools]


def test_what_a_direct_agent_has_streamed_is_not_sent_again(stack):
    narrating = ["progress", "I fixed it.", "agent-text"], ["reply", "Fixed.\n\n---\nPull request 7"]
    call = Call("team_coder", input=Errand(stack, "team_coder", *narrating).input)
    script = stack.model.script(Reply("Asking.", [call]), "Retold.")

    assert streamed(stack, str(script)) == "Asking.\n\nI fixed it.\n\n---\nPull request 7"


def test_a_direct_agents_result_is_the_reply_after_its_question(stack):
    errand = Errand(stack, "team_coder", ["ask", "Which branch?"], ["reply", "Pushed"])
    script = stack.model.script(Call("team_coder", input=errand.input), "Retold.")
    assert "Which branch?" in stack.customer.chat(str(script), errand.session)

    assert stack.customer.chat("main", errand.session) == "Pushed | main"


def test_the_log_says_what_to_use_in_place_of_a_local_tool(stack):
    advised = [line for line in stack.logs().splitlines() if "Replace the LocalTool by a Tool" in line]
    assert all(any(name in line for line in advised) for name in ("The kind LocalTool", "sidecar-guide"))
