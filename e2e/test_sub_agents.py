"""The sub-agents of one round work side by side. Each test holds some back until the others have got on."""

import contextlib
import threading

import pytest

from e2e.graphs.support import decide, graph, write_graphs
from e2e.harness.browsing import Reader
from e2e.harness.catalog import agent, count_tool, tool
from e2e.harness.replies import Call, Fail, Reply, Stall
from e2e.harness.takeovers import NOTICE, Desk
from e2e.harness.waiting import eventually, unique
from e2e.harness.workflows import activities
from engines.loop.waits import WAIT_ID

MANIFESTS = [
    count_tool("hire", compensatedBy="return"),
    count_tool("return", allowedRoles=[], parameters={"type": "object"}),
    count_tool("deposit", onFailure="compensate"),
    count_tool("sign", approval="always"),
    agent("helper", agentPrompt="You help.", toolRefs=["count", "count-python", "hire", "deposit", "sign"]),
]


@pytest.fixture(scope="module", autouse=True)
def catalog(stack):
    stack.add(*MANIFESTS)


def helpers(*scripts):
    return [Call("helper", input=f"Help. {script}") for script in scripts]


def returned(stack, *labels):
    inputs = [run["arguments"]["input"]["label"] for run in stack.runs(tool="return")]
    return [label for label in inputs if label in labels]


def test_none_waits_for_another_or_for_the_rounds_tools_and_results_keep_their_order(stack, tmp_path):
    thought, release, label, script = threading.Event(), tmp_path / "release", unique(), stack.model.script
    thinkers = [script(Reply(f"Thought {number}.", hold=thought)) for number in (1, 2)]
    worker = script(Call("count-python", label=label, until=str(release)), "Worked.")
    quick = script(Call("count-python"), Call("count-python"), "Quick.")
    own = Call("count", label=label, until=str(release))
    top = script([own, *helpers(*thinkers, worker, quick)], "Done.")

    turn = stack.customer.invoke(f"Go. {top}")
    eventually(lambda: len(quick.requests) == 3 and len(stack.runs(label)) == 2, "the quick one to finish")
    eventually(lambda: all(each.requests for each in thinkers), "both to think")
    release.touch()
    eventually(lambda: len(worker.requests) == 2, "the worker to finish")
    thought.set()

    assert stack.customer.wait(turn)["result"] == "Done."
    assert top.requests[1].results == [f"count ran {label}", "Thought 1.", "Thought 2.", "Worked.", "Quick."]
    assert [len(each.requests) for each in (*thinkers, worker, quick)] == [1, 1, 2, 3]


def test_all_their_waits_are_announced_in_call_order_and_each_resumes_its_own(stack):
    session, label, last, script = unique(), unique(), threading.Event(), stack.model.script
    size = script(Reply("One moment.", [Call("ask_user", question="Which size?")], hold=last), "Sized.")
    colour, day = (script(Call("ask_user", question=f"Which {what}?"), what) for what in ("colour", "day"))
    signer = script(Call("count-python", label=label), Call("sign", label=label), "Signed.")
    top = script(helpers(size, colour, day, signer), lambda _: "Noted.")
    asking = stack.customer.invoke(f"Go. {top}", session)
    eventually(lambda: len(signer.requests) == 2 and colour.requests and day.requests, "the others to ask")
    last.set()

    turn = stack.customer.wait(asking)
    _, _, third, approval = turn["waits"]
    places = [turn["result"].index(text) for text in ("Which size?", "Which colour?", "Which day?", "`sign`")]
    assert places == sorted(places) and turn["result"].count("Your next message is the answer") == 1

    stack.customer.ask(f"{third['id']}: Monday", session)
    assert day.requests[-1].results == ["Monday"]
    assert [text.partition(":")[0] for text in top.requests[-1].results] == [
        "Waiting",
        "Waiting",
        "day",
        "Waiting",
    ]
    decide(stack.customer, approval)
    assert top.requests[-1].results == ["Signed."] and len(stack.runs(label, "sign")) == 1
    stack.customer.ask("Large", session)
    assert (size.requests[-1].results, top.requests[-1].results) == (["Large"], ["Sized."])
    stack.customer.ask("Red", session)
    assert (colour.requests[-1].results, top.requests[-1].results) == (["Red"], ["colour"])


def test_a_client_with_no_session_is_asked_each_open_question_again_and_answers_all(stack):
    askers = [stack.model.script(Call("ask_user", question=f"Which {what}?"), "Ok.") for what in "abc"]
    top, messages = stack.model.script(helpers(*askers), *["Noted."] * 3), []

    def say(text):
        messages.append({"role": "user", "content": text})
        messages.append({"role": "assistant", "content": stack.customer.chat(messages)})
        return messages[-1]["content"]

    *_, last = WAIT_ID.findall(say(f"Go. {top}"))

    assert say(f"{last}: C").startswith("Noted.\n\nStill waiting for your answer: Which a?")
    assert "Which b?" in say("A") and say("B") == "Noted."
    assert [each.requests[-1].results for each in askers] == [["A"], ["B"], ["C"]]


@pytest.mark.parametrize("how", ["cancel", "failure", "compensate"])
def test_an_undoing_stops_them_all_and_undoes_each_call_once_newest_first(stack, tmp_path, how):
    first, second, label, script = unique(), unique(), unique(), stack.model.script
    later, release = threading.Event(), tmp_path / "release"
    thinker = script(Call("hire", label=first), Stall())
    endless = Call("count", label=label, until=str(tmp_path / "never"))
    worker = script(Reply("Then me.", [Call("hire", label=second)], hold=later), endless)
    if how == "failure":
        breaker = script(Call("count-python", until=str(release)), Fail(400))
    else:
        breaker = script(Call("deposit", until=str(release), fail="No funds."), "It failed.")
    top = script(helpers(thinker, worker, breaker), "Sorry.")
    turn = stack.customer.invoke(f"Go. {top}")
    eventually(lambda: len(thinker.requests) == 2, "the first hire")
    later.set()
    eventually(lambda: stack.runs(label), "the endless run")

    if how == "cancel":
        stack.customer.http.post(f"/invoke/{turn}/cancel")
    else:
        release.touch()

    ended = stack.customer.wait(turn)
    assert returned(stack, first, second) == [second, first]
    assert ended["result"].count("`hire` was undone by `return`.") == 2
    eventually(lambda: thinker.requests[1].abandoned, "the model call to be dropped")
    assert (len(thinker.requests), len(worker.requests)) == (2, 2)
    if how == "compensate":
        *stopped, failed = top.requests[1].results
        assert all("stopped, since `deposit` failed" in text for text in stopped) and failed == "It failed."
    else:
        assert ended["error"].startswith({"cancel": "cancelled", "failure": "model_rejected"}[how])


def test_a_takeover_cuts_their_model_calls_short_and_lets_their_runs_finish(stack, tmp_path):
    release, label, script = tmp_path / "release", unique(), stack.model.script
    thinker = script(Stall())
    worker = script(Call("count-python", label=label, until=str(release)), "Worked.")
    turn = stack.customer.invoke(f"Go. {script(helpers(thinker, worker))}", unique())
    eventually(lambda: thinker.requests and stack.runs(label), "both to be at work")

    (desk := Desk(stack.operator, turn)).take()

    eventually(lambda: thinker.requests[0].abandoned, "the model call to be dropped")
    release.touch()
    assert stack.customer.wait(turn)["result"] == NOTICE
    assert (len(thinker.requests), len(worker.requests), len(stack.runs(label))) == (1, 1, 1)
    with contextlib.closing((reader := Reader(stack.url)).http):
        assert f"count-python ran {label}" in reader.sign_in(stack.operator.token, f"/all/{desk.id}").text


def test_two_that_call_one_graph_take_turns_at_its_thread(stack, tmp_path):
    release, label, script = tmp_path / "release", unique(), stack.model.script
    asker = agent("asker", agentPrompt="You ask.", toolRefs=["look-up", "count-python"])
    write_graphs(stack, graph("looker", "plain"), tool("look-up", agentRef="looker"), asker)
    stack.await_catalog()
    begun, looking = threading.Event(), script(Call("look", label=label, until=str(release)), "One.", "Two.")
    first = script(Call("look-up", input=f"First. {looking}"), lambda request: request.results[0])
    calls = [Call("look-up", input=f"Second. {looking}"), Call("count-python", label=label)]
    second = script(Reply("Now me.", calls, hold=begun), lambda request: request.results[0])
    top = script([Call("asker", input=str(each)) for each in (first, second)], "Done.")
    turn = stack.customer.invoke(f"Go. {top}")
    eventually(lambda: stack.runs(label), "the graph to be at work")
    begun.set()
    eventually(lambda: stack.runs(label, "count-python"), "the second to have asked")

    release.touch()

    assert stack.customer.wait(turn)["result"] == "Done."
    assert top.requests[1].results == ["One.", "Two."] and "One." in looking.requests[-1].text


def test_a_kill_repeats_no_run_and_no_model_call_that_was_answered(engine, new_stack):
    stack = new_stack(engine, manifests=MANIFESTS)
    release, script = stack.folder / "release", stack.model.script
    done = script(Call("count-python", label="done"), "Done early.")
    thinker = script(Call("count-python", label="thinker"), Stall(), "Thought.")
    worker = script(Call("count", label="worker", until=str(release)), "Worked.")
    asker = script(Reply("I must ask.", [Call("ask_user", question="Which?")]), "Asked.")
    top = script(helpers(done, thinker, worker, asker), "All done.")
    turn = stack.customer.invoke(f"Go. {top}", "crew")
    eventually(lambda: len(thinker.requests) == 2 and stack.runs("worker"), "them to be at work")
    with contextlib.closing((reader := Reader(stack.url)).http):
        reader.sign_in(stack.customer.token)
        for stored in ("Done early.", "I must ask."):
            eventually(
                lambda text=stored: text in reader.get("/c/crew").text, f"the timeline to show {stored}"
            )

    stack.kill()
    stack.start()
    eventually(lambda: len(thinker.requests) == 3, "the model call to be made again")
    release.touch()

    assert "Which?" in stack.customer.wait(turn)["result"]
    assert stack.customer.chat("That.", "crew") == "All done."
    assert top.requests[1].results == ["Done early.", "Thought.", "Worked.", "Asked."]
    assert sorted(run["arguments"]["label"] for run in stack.runs()) == ["done", "thinker", "worker"]
    assert [len(each.requests) for each in (done, thinker, worker, asker)] == [2, 3, 2, 2]
    if engine == "temporal":
        assert activities(stack, "crew")[:2] == ["model: scripted", "tools: helper"]
