"""What LangGraph users have already written, served unmodified."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
import yaml

from e2e.graphs.support import decide, graph, tools_run, waits, write_graphs
from e2e.harness.browsing import Reader
from e2e.harness.catalog import agent, count_tool, tool
from e2e.harness.replies import Call, Reply, asking_for
from e2e.harness.waiting import eventually, unique
from e2e.test_docs import examples

SIMPLE = "plain batched per_call booking nested parallel counting stepwise no_messages functional faulty"
IN_PYTHON = {"command": None, "python": "ledger_tools:count"}


@pytest.fixture(scope="module", autouse=True)
def catalog(stack):
    for name, code in zip(
        ("trips", "with_catalog", "clerk"), examples("docs/graphs.md", "python"), strict=True
    ):
        (stack.catalog.folder / f"{name}.py").write_text(code)
    write_graphs(
        stack,
        *map(graph, SIMPLE.split()),
        *map(graph, ["chorus", "reporting"]),
        graph("memory", context={"greeting": "Hello"}),
        graph("hurried", "faulty", timeoutSeconds=1),
        graph("managed", "batched", approverRoles=["manager"]),
        graph("lapsing", "batched", approvalTimeoutSeconds=1),
        graph("calling", toolRefs=["count-python"]),
        graph("with_tools", toolRefs=["count-python", "wire", "reserve", "managers-only"]),
        agent("other_framework", graph="clerk:graph", toolRefs=["wire"]),
        agent("documented_tools", graph="with_catalog.py:graph", toolRefs=["count-python"]),
        yaml.safe_load(*examples("docs/graphs.md", "yaml")),
        count_tool("wire", approval="always", approverRoles=["manager"], **IN_PYTHON),
        count_tool("reserve", compensatedBy="release"),
        count_tool("release", parameters=None, allowedRoles=[]),
        count_tool("managers-only", allowedRoles=["manager"]),
        tool("ask-plain", agentRef="plain", approval="always"),
        agent("prompted", agentPrompt="Be brief."),
        *(count_tool(f"form-{name}", command=None, agentRef=name) for name in ("plain", "prompted")),
    )
    stack.await_catalog()


def failure(user, text, session=None, **options):
    with pytest.raises(openai.APIStatusError) as raised:
        user.chat(text, session, **options)
    return raised.value.body


def streamed(user, text, session=None, **options):
    chunks = user.complete(text, session, stream=True, **options)
    return (chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)


def test_an_agent_answers_as_the_model_and_its_usage_and_cost_are_counted(stack):
    label = unique()
    script = stack.model.script(Call("look", label=label), "Found it.")

    reply = stack.customer.complete(f"Look. {script}", model="plain")

    assert reply.choices[0].message.content == "Found it."
    assert script.requests[0].system == "Be brief." and script.requests[1].results == [f"look ran {label}"]
    assert reply.usage.total_tokens == sum(each.usage["total_tokens"] for each in script.requests)
    assert stack.customer.get(f"/invoke/{reply.id.removeprefix('chatcmpl-')}")["usage"]["cost"] > 0


def test_the_pages_examples_work(stack):
    session, label = unique(), unique()

    assert stack.customer.chat("A room, please.", session, model="trips").startswith("Which city?")
    assert stack.customer.chat("Oslo", session, model="trips") == "Booked a room in Oslo."
    assert label in stack.customer.chat(
        asking_for(Call("count-python", label=label)), model="documented_tools"
    )


def test_its_tokens_stream_and_the_reply_is_not_sent_twice(stack):
    hold = threading.Event()
    script = stack.model.script(
        Reply("One moment.", [Call("look", label="x")]), Reply("Here it is.", hold=hold)
    )
    text, pieces = "", streamed(stack.customer, f"Look. {script}", model="plain")

    while "Here" not in text:
        text += next(pieces)
    hold.set()

    assert text + "".join(pieces) == "One moment.\n\nHere it is."


def test_after_an_answer_each_model_call_streams_whole_though_one_breaks_off_beside_another(stack):
    session, first, second = unique(), threading.Event(), threading.Event()
    a = stack.model.script(Reply("a1 a2", hold=first, drop=True), "a3 a4")
    b = stack.model.script(Reply("b1 b2", hold=second))
    stack.customer.chat("Go.", session, model="chorus")
    text, pieces = (
        "",
        streamed(stack.customer, json.dumps({"a": str(a), "b": str(b)}), session, model="chorus"),
    )

    while not text:
        text += next(pieces)
    first.set()
    eventually(lambda: a.requests[1:], "the retry")
    second.set()

    assert {*(text + "".join(pieces)).split("\n\n")} == {"a1 a2", "a3 a4", "b1 b2"}


def test_a_reply_that_is_to_be_json_streams_alone(stack):
    script = stack.model.script(Reply("One moment.", [Call("look", label="x")]), '{"a": 1}')
    options = {"model": "plain", "response_format": {"type": "json_object"}}

    assert "".join(streamed(stack.customer, f"Look. {script}", **options)) == '{"a": 1}'


def test_a_thread_gets_only_the_new_messages_and_keeps_its_state(stack):
    session = unique()
    first = [{"role": "system", "content": "Rules"}, {"role": "user", "content": "one"}]

    assert json.loads(stack.customer.chat(first, session, model="counting")) == [1, 2, "Rules", "one"]
    stack.customer.chat("aside", session)
    reply = json.loads(stack.customer.chat("two", session, model="counting"))

    assert reply == [2, 6, "Rules", "one", "aside", "two"]
    assert json.loads(stack.other_customer.chat("mine", session, model="counting")) == [1, 1, "mine"]


def test_a_client_with_no_session_gets_the_history_that_it_sends_and_no_other_state(stack):
    history = [{"role": "user", "content": unique()}]
    for turn in range(3):
        reply = stack.customer.chat(history, model="counting")
        assert json.loads(reply)[:2] == [1, 2 * turn + 1]
        history += [{"role": "assistant", "content": reply}, {"role": "user", "content": "more"}]


def test_after_an_edit_the_graph_has_forgotten_what_was_dropped(stack):
    options = {"model": "counting", "extra_headers": {"X-OpenWebUI-Chat-Id": unique()}}
    history = [{"role": "user", "content": "one"}]
    history += [{"role": "assistant", "content": stack.customer.chat(history, **options)}]
    assert json.loads(stack.customer.chat([*history, {"role": "user", "content": "typo"}], **options))[0] == 2

    reply = stack.customer.chat([*history, {"role": "user", "content": "two"}], **options)

    assert json.loads(reply)[1:] == [3, "one", "two"]


def test_as_a_tool_it_gets_its_goal_and_two_calls_of_a_round_take_turns(stack):
    session = unique()
    both = stack.customer.chat(asking_for(Call("counting", input="a"), Call("counting", input="b")), session)

    assert list(map(json.loads, both.splitlines())) == [[1, 1, "a"], [2, 3, "a", "b"]]


@pytest.mark.parametrize("name", ["form-plain", "form-prompted"])
def test_a_wrapping_tools_arguments_are_the_goal_as_json_as_for_a_sub_agent(stack, name):
    assert stack.customer.chat(asking_for(Call(name, label="é"))) == 'echo: {"label": "é"}'


def test_a_tool_that_wraps_it_can_need_an_approval(stack):
    [wait] = stack.customer.ask(asking_for(Call("ask-plain", input="hello")), unique())["waits"]

    assert decide(stack.customer, wait)["result"] == "echo: hello"


@pytest.mark.parametrize("name", ["booking", "nested"])
def test_each_interrupt_is_a_question_and_an_unfit_answer_is_asked_again(stack, name):
    session, label = unique(), unique()

    def say(text):
        return stack.customer.chat(text, session, model=name)

    assert say(label).startswith("Which city?")
    assert [wait["kind"] for wait in waits(stack.customer, session)] == ["question"]
    assert say("Oslo").startswith("How many nights?")
    assert say("a few").startswith("That answer cannot be used")
    assert say("3") == "4 days in Oslo"
    assert tools_run(stack, label) == ["prepare"] and waits(stack.customer, session) == []


def test_a_question_of_a_graph_that_the_model_called_reaches_the_user(stack):
    session, label = unique(), unique()

    assert stack.customer.chat(asking_for(Call("functional", input=label)), session).startswith("Send it?")
    assert stack.customer.chat("by post", session) == f"draft ran {label}: by post"
    assert tools_run(stack, label) == ["draft"]


def test_parallel_interrupts_are_answered_one_by_one_even_with_no_session(stack):
    history = [{"role": "user", "content": unique()}]

    def say(text):
        reply = stack.customer.chat(history, model="parallel")
        history.extend([{"role": "assistant", "content": reply}, {"role": "user", "content": text}])
        return reply

    both, rest = say("first"), say("second")

    assert both.index("Vote on a?") < both.index("Vote on b?")
    assert "Vote on b?" in rest and "Vote on a?" not in rest
    assert say("") == "a=first b=second"


@pytest.mark.parametrize("name", ["batched", "per_call"])
def test_the_middlewares_interrupt_is_an_approval_for_each_call(stack, name):
    session, label = unique(), unique()
    request = asking_for(*(Call("pay", label=f"{label}-{n}") for n in (1, 2)), Call("look", label=label))
    stack.customer.chat(request, session, model=name)
    inbox = {each["input"].get("label"): each for each in stack.customer.get("/approvals")["data"]}
    first, second = inbox[f"{label}-1"], inbox[f"{label}-2"]
    assert first["tool"] == "pay" and "pay" not in tools_run(stack, label)

    assert second["id"] in decide(stack.customer, first)["result"]
    busy = stack.customer.chat("Any news?", session, model=name)
    result = decide(stack.customer, second, False, reason="too much")["result"]

    assert "has not read this message" in busy and second["id"] in busy
    assert f"pay ran {label}-1" in result and "too much" in result
    assert sorted(tools_run(stack, label)) == ["look", "pay"]
    audited = {
        each["detail"].get("wait_id"): each["outcome"] for each in stack.operator.get("/audit")["data"]
    }
    assert (audited[first["id"]], audited[second["id"]]) == ("approved", "denied")


@pytest.mark.parametrize(("name", "call"), [("batched", "pay"), ("with_tools", "wire")])
def test_of_two_decisions_that_overlap_the_first_names_the_turn_with_the_reply(stack, tmp_path, name, call):
    session, label, release = unique(), unique(), tmp_path / "release"
    approver = stack.manager if call == "wire" else stack.customer
    stack.customer.chat(asking_for(*(Call(call, label=f"{label}-{n}") for n in (1, 2))), session, model=name)
    # This turn holds the queue, so that both are decided before either is acted on.
    stack.customer.invoke(asking_for(Call("count-python", until=str(release))), session)
    decided = [
        approver.http.post(f"/approvals/{wait['id']}", json={"approve": True}).json()["turn_id"]
        for wait in waits(stack.customer, session)
    ]
    release.touch()

    first, second = (stack.customer.wait(turn)["result"] for turn in decided)

    assert f"`{name}` goes on in a later turn" in first and decided[1] in first
    assert f"ran {label}-1" in second and f"ran {label}-2" in second
    assert len(tools_run(stack, label)) == 2


def test_approver_roles_and_the_deadline_hold_for_the_middleware(stack):
    session, label = unique(), unique()
    stack.customer.chat(asking_for(Call("pay", label=label)), session, model="managed")
    [wait] = waits(stack.customer, session)
    stack.customer.chat(asking_for(Call("pay", label=f"{label}-late")), lapsing := unique(), model="lapsing")

    assert stack.customer.http.post(f"/approvals/{wait['id']}", json={"approve": True}).status_code == 403
    page = Reader(stack.url).sign_in(stack.manager.token, f"/approvals/{wait['id']}")
    assert label in page.text and "not in the catalog" not in page.text
    assert decide(stack.manager, wait, owner=stack.customer)["result"] == f"pay ran {label}"
    eventually(lambda: not waits(stack.customer, lapsing))
    assert stack.customer.chat("Well?", lapsing, model="lapsing").endswith("echo: Well?")
    assert tools_run(stack, label) == ["pay"]


@pytest.mark.parametrize(("name", "call"), [("batched", "pay"), ("per_call", "pay"), ("with_tools", "wire")])
def test_an_edit_is_checked_against_the_tool_and_reaches_it_and_the_graphs_model(stack, name, call):
    session, label = unique(), unique()
    approver = stack.manager if call == "wire" else stack.customer
    stack.customer.chat(asking_for(Call(call, label=f"{label}-asked")), session, model=name)
    [wait] = waits(stack.customer, session)

    refused = approver.http.post(
        f"/approvals/{wait['id']}", json={"approve": True, "arguments": {"label": 7}}
    )
    if call == "pay":
        misspelt = {"approve": True, "arguments": {"label": label, "lable": "x"}}
        assert "no argument 'lable'" in approver.http.post(f"/approvals/{wait['id']}", json=misspelt).text
    result = decide(approver, wait, owner=stack.customer, arguments={"label": f"{label}-edited"})["result"]

    assert (refused.status_code, "not of type 'string'" in refused.text) == (400, True)
    assert f'{{"label": "{label}-edited"}}' in result and "was approved with changes" in result
    assert (stack.runs(f"{label}-asked"), len(stack.runs(f"{label}-edited"))) == ([], 1)


def test_a_breakpoint_is_an_approval(stack):
    sessions = unique(), unique()
    for session in sessions:
        assert "`tally`" in stack.customer.chat("go", session, model="stepwise")
    path = f"/approvals/{waits(stack.customer, sessions[0])[0]['id']}"
    edited = stack.customer.http.post(path, json={"approve": True, "arguments": {"n": 1}})

    assert (edited.status_code, "takes no edit" in edited.text) == (400, True)
    assert json.loads(stack.customer.chat("yes", sessions[0], model="stepwise")) == [1, 1, "go"]
    assert "stopped before tally" in failure(stack.customer, "no", sessions[1], model="stepwise")["message"]


def test_the_store_lasts_across_conversations_and_is_each_subjects_own(stack):
    note = unique()
    stack.customer.chat(note, model="memory")

    assert note not in stack.other_customer.chat("theirs", model="memory")
    assert stack.customer.chat("again", model="memory") == f"Hello customer-1, {note}."


def test_a_node_reads_the_request_and_reports_its_progress(stack, tmp_path):
    session, seen = unique(), tmp_path / "seen"
    turn = stack.customer.invoke(asking_for(Call("reporting", input=str(seen))), session, metadata={"n": 1})
    with stack.customer.http.stream("GET", f"/invoke/{turn}/events") as events:
        lines = events.iter_lines()
        assert all(any(text in line for line in lines) for text in ("From the run", "From the writer"))
    seen.touch()

    assert json.loads(stack.customer.wait(turn)["result"]) == [session, {"n": 1}]


def test_a_state_with_no_messages_takes_text_or_an_object(stack):
    assert stack.customer.chat("hey", model="no_messages") == "HEY"
    assert stack.customer.chat('{"text": "you"}', model="no_messages") == "YOU"


def test_catalog_tools_pass_the_gate_and_a_wait_reruns_no_other_call(stack):
    session, label = unique(), unique()
    calls = [Call(name, label=f"{label}-{name}") for name in ("count-python", "wire", "look")]
    script = stack.model.script([*calls, Call("count-python", label=5)], "Done.")

    stack.customer.chat(f"Go. {script}", session, model="with_tools")

    assert list(script.requests[0].tools) == ["look", "count-python", "wire", "reserve"]
    assert stack.runs(f"{label}-wire") == []
    [wait] = waits(stack.customer, session)
    assert decide(stack.manager, wait, owner=stack.customer)["result"] == "Done."
    assert sorted(tools_run(stack, label)) == ["count-python", "count-python", "look"]
    assert stack.runs(f"{label}-wire")[0]["subject"] == "customer-1"
    assert len(script.requests) == 2 and "invalid_arguments" in script.requests[1].results[3]


@pytest.mark.parametrize(("more", "result"), [({}, "count-python ran"), ({"vary": 1}, "already_called")])
def test_a_node_that_is_retried_does_not_repeat_its_catalog_call(stack, more, result):
    label = unique()

    assert result in stack.customer.chat(json.dumps({"label": label, "fail_on": 1, **more}), model="calling")
    assert tools_run(stack, label) == ["prepare", "node", "count-python", "after", "node", "after"]


def test_another_frameworks_agent_in_one_node_gets_the_gate_too(stack):
    session, label = unique(), unique()
    stack.customer.chat(asking_for(Call("wire", label=label)), session, model="other_framework")
    [wait] = waits(stack.customer, session)

    assert decide(stack.manager, wait, owner=stack.customer)["result"] == f"count-python ran {label}"
    assert len(stack.runs(label)) == 1


def test_a_cancel_stops_the_graph_undoes_its_calls_and_leaves_a_thread_that_models_accept(stack, tmp_path):
    session, label, never = unique(), unique(), tmp_path / "never"
    script = stack.model.script(
        Call("reserve", label=label), Call("look", label=label, until=str(never)), "Next."
    )
    with ThreadPoolExecutor() as pool:
        cancelled = pool.submit(failure, stack.customer, f"Go. {script}", session, model="with_tools")
        eventually(lambda: stack.runs(label, "look"))
        turn_id = stack.customer.get(f"/conversations/{session}")["turns"][-1]["id"]
        assert stack.customer.http.post(f"/invoke/{turn_id}/cancel").is_success
    never.touch()

    assert "`reserve` was undone by `release`" in cancelled.result()["message"]
    assert stack.customer.get(f"/invoke/{turn_id}")["usage"]["input_tokens"] > 0
    assert stack.customer.chat("And now?", session, model="with_tools") == "Next."
    assert len(script.requests) == 3 and script.requests[2].text.count("Go.") == 1
    assert (
        "may or may not have taken effect" in script.requests[2].text
        and "was undone" in script.requests[2].text
    )


@pytest.mark.parametrize(
    ("name", "text", "code", "cause"),
    [
        ("faulty", "raise", "agent_failed", "ValueError: no such thing"),
        ("faulty", "exit", "agent_failed", "SystemExit"),
        ("faulty", "unsavable", "state_not_saved", "trip"),
        ("hurried", '{"seconds": 3}', "timeout", "1 seconds"),
    ],
)
def test_a_failure_names_its_cause_and_the_conversation_goes_on(stack, name, text, code, cause):
    error = failure(stack.customer, text, session := unique(), model=name)

    assert error["code"] == code and cause in error["message"]
    assert stack.customer.chat("again", session, model=name) == "fine"


def test_its_nodes_and_calls_show_in_the_timeline(stack):
    session, label = unique(), unique()
    stack.customer.chat(
        asking_for(Call("look", label=label), Call("pay", label="x")), session, model="per_call"
    )
    decide(stack.customer, waits(stack.customer, session)[0])

    owner = Reader(stack.url)
    page = owner.sign_in(stack.customer.token, f"/c/{session}")
    shared = Reader(stack.url).get(owner.submit(page, "/share", seconds=60).values("value")[-1]).text

    for shown in ("per_call", "model", "gpt-4o-mini", "tools", f"look ran {label}", "paused", "pay ran x"):
        assert shown in " ".join(page.text.split())
    assert f"look ran {label}" in shared and "gpt-4o-mini" not in shared
