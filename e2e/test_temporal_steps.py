"""What an operator sees of the agent in Temporal."""

import asyncio
import contextlib
import threading
from datetime import datetime, timedelta

import pytest
from temporalio import activity
from temporalio import workflow as sdk
from temporalio.client import Client
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner, Worker

from e2e.harness.browsing import Reader
from e2e.harness.catalog import agent, count_tool
from e2e.harness.replies import Call, Fail, Reply, asking_for
from e2e.harness.waiting import eventually, unique
from e2e.harness.workflows import activities, details, histories_of, status, workflow, workflow_of
from engines.temporal.workflow import ConversationWorkflow

UI = "https://temporal.example/ui/"
MODEL = "model: scripted"
MANIFESTS = [
    count_tool("refund", approval="always"),
    count_tool("book", compensatedBy="unbook"),
    count_tool("unbook", allowedRoles=[], parameters={"type": "object"}),
    agent("clerk", agentPrompt="You are the clerk.", toolRefs=["refund"]),
]


@pytest.fixture(scope="module")
def stack(new_module_stack):
    env = {
        "AGENT_SEARCH_ATTRIBUTES": True,
        "AGENT_CONTEXT_MESSAGES": 8,
        "AGENT_MAX_STEPS": 20,
        "AGENT_TURNS_PER_RUN": 6,
        "AGENT_TEMPORAL_UI_URL": UI,
    }
    return new_module_stack("temporal", manifests=MANIFESTS, env=env)


def at_rest(stack, session):
    return eventually(
        lambda: (now := status(stack, session))["state"] == "resting" and now, "the turn to end"
    )


def steps_of(stack, *replies):
    session = unique()
    stack.customer.ask(f"Go. {stack.model.script(*replies)}", session)
    at_rest(stack, session)
    return activities(stack, session), session


def replays(stack, session):
    histories = eventually(lambda: histories_of(stack, session), "Temporal to list the workflow")
    for history in histories:
        asyncio.run(Replayer(workflows=[ConversationWorkflow]).replay_workflow(history))
    return b"".join(event.SerializeToString() for history in histories for event in history.events)


def test_by_default_a_slow_models_calls_and_each_round_of_tools_are_activities(new_stack):
    stack = new_stack("temporal", env={"AGENT_MERGE_STEPS_SECONDS": None})
    rounds = [Call("count"), Call("count-python")], [Call("count-python")]
    slowly = [*(Reply(calls=calls, delay=1.1) for calls in rounds), Reply("Done.", delay=1.1)]

    found, session = steps_of(stack, *slowly)

    assert found == [MODEL, "tools: count, count-python", MODEL, "tools: count-python", MODEL]
    assert b"AgentState" not in replays(stack, session)


def test_quick_steps_share_the_activity_of_their_model_call_until_one_fails(new_stack):
    stack = new_stack("temporal", env={"AGENT_MERGE_STEPS_SECONDS": 60})

    assert steps_of(stack, Call("count-python"), "Done.")[0] == [MODEL]
    assert steps_of(stack, Fail(500), Call("count-python"), "Done.")[0] == [
        f"{MODEL} ! model_unavailable",
        MODEL,
    ]


def test_failures_show_by_their_code_and_with_no_text(stack):
    secret = unique("secret").replace("-", "_")

    found, session = steps_of(
        stack, Fail(500), [Call("book"), Call("count-python", fail=secret)], Call(secret), Fail(401)
    )

    assert found == [
        f"{MODEL} ! model_unavailable",
        MODEL,
        "tools: book, count-python ! tool_failed",
        MODEL,
        "tools ! not_allowed",
        f"{MODEL} ! model_rejected",
        "compensate: unbook ! model_rejected",
    ]
    assert secret.encode() not in replays(stack, session)
    assert "Completing activity as failed" not in stack.logs()


def test_a_nudge_in_a_back_off_does_not_look_like_a_model_call(stack):
    session = unique()
    turn = stack.customer.invoke(f"Go. {stack.model.script(Fail(429, retry_after=600))}", session)
    eventually(lambda: "model_retry" in status(stack, session)["waiting_for"], "the back-off")
    before = status(stack, session)["wakes_at"]

    workflow_id = workflow_of(stack, session)
    stack.servers.temporal.cli("workflow", "signal", "--workflow-id", workflow_id, "--name", "nudge")

    eventually(lambda: status(stack, session)["wakes_at"] not in (before, None), "the new timer")
    assert [each.split(" ! ")[0] for each in activities(stack, session)] == [MODEL]
    assert (
        stack.customer.wait(stack.customer.http.post(f"/invoke/{turn}/cancel").json()["id"])["error"]
        == "cancelled"
    )


def test_a_long_history_ends_its_run_when_the_next_turn_comes(stack):
    found, session = steps_of(stack, *[Call("count-python")] * 17, "Done.")
    assert len(found) == 35

    assert stack.customer.chat("And now?", session)

    at_rest(stack, session)
    assert len(activities(stack, session)) <= 2
    replays(stack, session)


def test_a_summary_is_a_step_of_its_own(stack):
    session = unique()
    for number in range(5):
        stack.customer.ask(f"Message {number}", session)
    at_rest(stack, session)

    assert activities(stack, session) == [*[MODEL] * 4, "summarize: scripted", MODEL]


def test_the_status_and_the_details_say_what_is_awaited_and_until_when(stack):
    session, rest = unique(), threading.Event()
    script = stack.model.script(Reply("One moment.", [Call("refund")], hold=rest))
    turn = stack.customer.invoke(f"Refund it. {script}", session)
    eventually(lambda: script.requests, "the model call")
    assert details(stack, session) == f"Running {MODEL}"
    assert (status(stack, session)["step"], status(stack, session)["waiting_for"]) == (MODEL, {})
    rest.set()
    [wait] = stack.customer.wait(turn)["waits"]

    waiting_for = at_rest(stack, session)["waiting_for"]

    silence = stack.customer.get(f"/conversations/{session}")["deadline"]
    assert {what: datetime.fromisoformat(until) for what, until in waiting_for.items()} == {
        "approval": datetime.fromisoformat(wait["deadline"]).replace(microsecond=0),
        "message": datetime.fromisoformat(silence).replace(microsecond=0),
    }
    assert details(stack, session).startswith(
        f"Waiting for approval until {waiting_for['approval']}; message until"
    )


def test_search_attributes_find_the_conversations_that_wait_and_their_agent(stack):
    waiting, resting = unique(), unique()
    # The wait opens in the last turn of a run.
    for request in (*"abcde", asking_for(Call("refund"))):
        stack.customer.chat(request, waiting, model="clerk")
    stack.customer.chat("Hello.", resting)

    def finds(query, session):
        ours = f"WorkflowId IN ('{workflow_of(stack, waiting)}', '{workflow_of(stack, resting)}')"
        query += f" AND {ours} AND ExecutionStatus = 'Running'"
        listed = stack.servers.temporal.cli("workflow", "list", "--query", query).stdout
        return listed.count("conv-") == 1 and workflow_of(stack, session) in listed

    eventually(lambda: finds("AgentState = 'resting' AND AgentName = 'orchestrator'", resting), "the index")
    eventually(lambda: finds("AgentWaitingFor = 'approval'", waiting), "the index")
    assert finds("AgentName = 'clerk'", waiting)
    assert b"AgentState" in replays(stack, waiting)


def test_an_attribute_that_cannot_be_added_is_reported_and_stops_no_turn(servers, new_stack):
    namespace = unique()
    servers.temporal.cli("operator", "namespace", "create", "-n", namespace)
    # The server has room for three lists.
    lists = [word for number in range(3) for word in ("--name", f"Theirs{number}", "--type", "KeywordList")]
    create = ("operator", "search-attribute", "create", "-n", namespace, *lists)
    eventually(lambda: servers.temporal.cli(*create).returncode == 0, "the namespace")

    stack = new_stack("temporal", env={"TEMPORAL_NAMESPACE": namespace, "AGENT_SEARCH_ATTRIBUTES": True})

    assert stack.customer.chat("Hello.", unique()) == "echo: Hello."
    assert "AGENT_SEARCH_ATTRIBUTES has no effect" in stack.logs()


def test_a_one_off_conversation_has_a_workflow_only_while_something_is_open(stack):
    def running(turn):
        info = workflow(stack, turn["session_id"], "describe")["workflowExecutionInfo"]
        return info["status"].endswith("RUNNING")

    plain, asked = stack.customer.ask("Hello."), stack.customer.ask(asking_for(Call("refund", label="once")))
    eventually(lambda: not running(plain), "the workflow to end")
    assert "approval" in at_rest(stack, asked["session_id"])["waiting_for"] and running(asked)

    assert stack.customer.chat("approve", asked["session_id"]) == "refund ran once"

    eventually(lambda: not running(asked), "the workflow to end")
    assert [stack.customer.chat(text, plain["session_id"]) for text in "ab"] == ["echo: a", "echo: b"]

    later = stack.customer.ask(asking_for(Call("wake_me_later", seconds=3600, note="Look again.")))
    assert "wake" in at_rest(stack, later["session_id"])["waiting_for"]
    stack.customer.http.post(f"/invoke/{later['id']}/cancel")
    eventually(lambda: not running(later), "the workflow to end")


def test_a_conversations_page_links_to_its_workflow_for_an_operator(stack):
    session = unique()
    stack.customer.chat("Hello.", session)
    workflow_id = workflow_of(stack, session)

    def links(user, path):
        reader = Reader(stack.url)
        with contextlib.closing(reader.http):
            page = reader.sign_in(user.token, path)
        assert "echo: Hello." in page.text
        return [href for href in page.values("href") if href.startswith(UI)]

    assert links(stack.operator, f"/all/{workflow_id}") == [f"{UI}namespaces/default/workflows/{workflow_id}"]
    assert links(stack.customer, f"/c/{session}") == []


@sdk.defn(name="conversation")
class Released:
    """The commands of 0.1.0's workflow, up to its first rest."""

    @sdk.run
    async def run(self, start: dict) -> None:
        await sdk.execute_activity("step", start["position"], start_to_close_timeout=timedelta(days=1))
        await sdk.sleep(1000)


def test_a_run_of_the_released_workflow_changes_over_to_named_steps(stack):
    session = unique()
    # Not a chat, whose reply is shown again if the kill comes before it is marked as seen.
    stack.customer.ask("Hello.", session)
    stack.kill()
    position = {"conversation_id": workflow_of(stack, session), "delay": 0}
    stack.servers.temporal.cli("workflow", "terminate", "--workflow-id", position["conversation_id"])

    @activity.defn
    async def step(position: dict) -> dict:
        return position | {"delay": 1000}

    async def leave_a_resting_run():
        client, queue = await Client.connect(stack.servers.temporal.address), stack.task_queue
        options = {"workflow_runner": UnsandboxedWorkflowRunner(), "max_cached_workflows": 0}
        async with Worker(client, task_queue=queue, workflows=[Released], activities=[step], **options):
            start = {"position": position, "turns_per_run": 50}
            run = await client.start_workflow(
                Released.run, start, id=position["conversation_id"], task_queue=queue
            )
            async for event in run.fetch_history_events(wait_new_event=True):
                if event.HasField("timer_started_event_attributes"):
                    return

    asyncio.run(leave_a_resting_run())

    assert stack.start().customer.chat(asking_for(Call("count", label="new")), session) == "count ran new"
    at_rest(stack, session)
    assert activities(stack, session) == ["step", MODEL, "tools: count", MODEL]
    replays(stack, session)
