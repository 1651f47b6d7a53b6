"""AG-UI, as its own client library sees it. The library fails a run whose events break the protocol."""

import base64
import json
import threading

import pytest

from e2e.graphs.support import graph, write_graphs
from e2e.harness.catalog import agent, count_tool, tool
from e2e.harness.clients import run_script
from e2e.harness.replies import Call, Fail, Reply, asking_for, text_of
from e2e.harness.waiting import unique
from e2e.protocols.ag_ui_client import (
    Node,
    Thread,
    cancelled,
    one_engine,
    post_run,
    resolved,
    said,
    send_message,
    send_resume,
)
from e2e.test_docs import examples
from orchestrator.web.ag_ui.turns import MAX_UNASKED_TURNS

SUCCESS = {"type": "success"}
PAINT = {"name": "paint", "description": "Paints the page.", "parameters": {"type": "object"}}
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n and so on").decode()
IMAGE = {"type": "image", "source": {"type": "data", "mimeType": "image/png", "value": PNG}}
TOOLS = """
from orchestrator.tools import File, current_run

def props():
    return dict(current_run().metadata)

def chart():
    return ["Drawn.", File("chart.png", b"a picture")]
"""


@pytest.fixture(scope="module")
def node():
    with Node() as node:
        yield node


@pytest.fixture(scope="module", autouse=True)
def catalog(stack):
    (stack.catalog.folder / "ag_ui_tools.py").write_text(TOOLS)
    stack.catalog.write(
        "added-ag-ui", *(tool(name, python=f"ag_ui_tools:{name}") for name in ("props", "chart"))
    )
    write_graphs(
        stack,
        graph("booking"),
        graph("batched"),
        agent("clerk", agentPrompt="File it.", toolRefs=["confirmed"]),
        agent("poet", agentPrompt="Answer in verse."),
        count_tool("confirmed", approval="always"),
        count_tool("managed", approval="always", approverRoles=["manager"]),
        count_tool("deed", compensatedBy="count"),
        count_tool("linked", identityProviders=["claude"]),
    )
    stack.await_catalog()


@pytest.fixture
def thread(node, stack):
    return Thread(node, stack.customer)


def heard(request) -> list[str]:
    return [text_of(each) for each in request.messages if each["role"] != "system"]


def decide(stack, interrupt, approve=True) -> str:
    decided = stack.manager.http.post(f"/approvals/{interrupt['id']}", json={"approve": approve})
    return decided.raise_for_status().json()["turn_id"]


def test_text_reasoning_calls_and_progress_are_drawn_in_order(stack, thread):
    label, hold = unique(), threading.Event()
    calls = [Call("count-python", label=label), Call("count-python", fail="It broke.")]
    script = stack.model.script(
        Reply("I will count.", calls, reasoning="Count first."), Reply("All counted.", hold=hold), "Bye."
    )

    thread.start(f"Count. {script}")
    thread.until("ACTIVITY_SNAPSHOT")
    hold.set()

    assert thread.end() is None
    finished = thread.events[-1]
    kinds = ["user", "reasoning", "assistant", "call", "call", "tool", "tool", "assistant"]
    assert [kind for kind, _ in thread.drawn] == kinds
    texts = [text for kind, text in thread.drawn if kind in ("reasoning", "assistant")]
    assert texts == ["Count first.", "I will count.", "All counted."]
    first, second = next(each["toolCalls"] for each in thread.messages if "toolCalls" in each)
    assert json.loads(first["function"]["arguments"]) == {"label": label}
    results = {each["toolCallId"]: each for each in thread.messages if each["role"] == "tool"}
    assert results[first["id"]]["content"] == f"count-python ran {label}"
    assert "It broke." in results[second["id"]]["content"] and results[second["id"]]["metadata"]["code"]
    [progress] = [each["content"] for each in thread.messages if each["role"] == "activity"]
    assert progress == {"text": "Running count-python", "done": True}
    turn = stack.customer.get(f"/invoke/{thread.events[0]['metadata']['turnId']}")
    assert (turn["session_id"], finished["outcome"]) == (thread.id, SUCCESS)
    assert [each["outputTokens"] for each in finished["usage"]] == [turn["usage"]["output_tokens"]]

    thread.run("Thanks.")

    assert heard(script.requests[2]) == [*heard(script.requests[1]), "All counted.", "Thanks."]


def test_the_model_reads_context_tools_read_forwarded_props_and_state_is_left_alone(stack, thread):
    script = stack.model.script(Call("props"), "Done.")
    thread.messages, thread.state = [{"id": "s", "role": "system", "content": "Be brief."}], {"draft": "S-1"}

    thread.run(
        str(script), context=[{"description": "The page", "value": "/cart"}], forwardedProps={"a": "P-1"}
    )

    first, second = script.requests
    assert "Be brief." in first.system and "The page:\n/cart" in first.system
    assert "P-1" not in first.text and "S-1" not in second.text
    assert json.loads(second.results[0]) == {"a": "P-1"}
    assert thread.state == {"draft": "S-1"}


def test_a_front_end_tool_is_left_to_the_front_end(stack, thread):
    script = stack.model.script([Call("paint", colour="red"), Call("paint", colour="blue")], "Half done.")

    red, blue = thread.run(str(script), tools=[PAINT])["outcome"]["pendingToolCallIds"]
    thread.messages.append({"id": "r", "role": "tool", "toolCallId": red, "content": "It is red."})
    refused = thread.run(tools=[PAINT])
    thread.messages.append(
        {"id": "b", "role": "tool", "toolCallId": blue, "content": "", "error": "No blue."}
    )
    finished = thread.run(tools=[PAINT], runId="results")
    again = thread.run(tools=[PAINT], runId="results")

    assert refused["type"] == "RUN_ERROR" and blue in refused["message"]
    assert finished["outcome"] == again["outcome"] == SUCCESS
    assert [each.results for each in script.requests] == [[], ["It is red.", "Error: No blue."]]
    assert thread.drawn[1:] == [*[("call", "paint")] * 2, ("tool", "It is red."), ("assistant", "Half done.")]


def test_one_run_can_bring_both_an_approval_and_a_front_end_tools_result(stack, thread):
    label = unique()
    thread.run(asking_for(Call("confirmed", label=label), Call("paint")), tools=[PAINT])
    painting = thread.of_type("TOOL_CALL_START")[-1]["toolCallId"]
    thread.messages.append({"id": "p", "role": "tool", "toolCallId": painting, "content": "Painted."})

    finished = thread.run(tools=[PAINT], resume=[resolved(thread.interrupts[0], True)])

    assert finished["outcome"] == SUCCESS and len(stack.runs(label)) == 1
    assert ("tool", f"confirmed ran {label}") in thread.drawn and thread.drawn[-1] == (
        "assistant",
        "Painted.",
    )


def test_the_user_approves_one_call_and_dismisses_another(stack, thread):
    label, other = unique(), unique()
    thread.run(asking_for(Call("confirmed", label=label), Call("confirmed", label=other)))
    first, second = thread.interrupts
    assert (first["reason"], first["metadata"]["arguments"]) == ("tool_call", {"label": label})
    assert first["toolCallId"] == thread.of_type("TOOL_CALL_START")[0]["toolCallId"]
    assert "editedArgs" in first["responseSchema"]["properties"]

    for payload, code in [
        ({"approved": True, "editedArgs": {"label": 7}}, "invalid_arguments"),
        ({"approved": True, "arguments": {"label": "more"}}, "invalid_request"),
        ("yes", "invalid_request"),
    ]:
        assert thread.run(resume=[resolved(second, True), resolved(first, payload)])["code"] == code
    assert "awaits your answer" in thread.run(resume=[resolved(first), resolved(second)])["message"]
    assert len(stack.customer.get(f"/conversations/{thread.id}")["waits"]) == 2

    answers = [resolved(first, {"approved": True}), cancelled(second)]
    assert thread.run(resume=answers)["outcome"] == SUCCESS
    drawn = thread.drawn
    thread.run(resume=answers)

    assert thread.drawn == drawn
    ran, denied = [text for kind, text in drawn if kind == "tool"]
    assert ran == f"confirmed ran {label}" and "approval_denied" in denied
    assert (len(stack.runs(label)), stack.runs(other)) == (1, [])


def test_the_user_chats_on_while_a_manager_decides_and_the_next_run_has_the_outcome(stack, thread):
    label = unique()
    thread.run(asking_for(Call("managed", label=label)))
    [waiting] = thread.interrupts
    assert waiting["metadata"]["approverRoles"] == ["manager"] and "responseSchema" not in waiting
    assert thread.run(resume=[resolved(waiting, True)])["code"] == "not_yours_to_decide"

    thread.run("Any news?", resume=[resolved(waiting)])
    assert (thread.drawn[-1], thread.interrupts) == (("assistant", "echo: Any news?"), [waiting])

    stack.customer.wait(decide(stack, waiting))
    thread.run("And now?", resume=[resolved(waiting)])

    ran = f"managed ran {label}"
    assert thread.drawn[1:3] == [("call", "managed"), ("tool", ran)]
    assert thread.drawn[-3:] == [("user", "And now?"), ("assistant", ran), ("assistant", "echo: And now?")]
    assert thread.interrupts == [] and len(stack.runs(label)) == 1


def test_a_run_waits_for_whichever_decision_comes_first(stack, thread):
    thread.run(asking_for(Call("managed", label=unique())))
    thread.run(asking_for(Call("managed", label=unique())), resume=[resolved(thread.interrupts[0])])
    first, second = thread.interrupts

    thread.start(resume=[resolved(first), resolved(second)])
    thread.until("RUN_STARTED")
    decide(stack, second, approve=False)

    assert thread.end() is None
    [result] = thread.of_type("TOOL_CALL_RESULT")
    assert (result["toolCallId"], result["metadata"]["code"]) == (second["toolCallId"], "approval_denied")
    assert thread.interrupts == [first]
    thread.run(resume=[cancelled(first)])


def test_cancelling_what_only_a_manager_can_decide_undoes_the_request(stack, thread):
    label = unique()
    thread.run(asking_for(Call("deed", label=label), Call("managed"), Call("confirmed", label=label)))
    managed, own = thread.interrupts

    finished = thread.run(resume=[cancelled(managed), resolved(own, True)])

    assert (finished["outcome"], thread.interrupts) == ({"type": "cancelled"}, [])
    assert "`deed` was undone by `count`." in thread.drawn[-1][1]
    assert [run["tool"] for run in stack.runs(label)] == ["deed"]
    calls = [call["id"] for each in thread.messages for call in each.get("toolCalls", ())]
    assert sorted(calls) == sorted(each["toolCallId"] for each in thread.messages if each["role"] == "tool")
    assert stack.customer.get(f"/conversations/{thread.id}")["waits"] == []


def test_an_agent_of_the_catalog_asks_questions(stack, node):
    thread, poet = Thread(node, stack.customer, query="?agent=booking"), stack.model.script("A verse.")

    thread.run("A trip, please.")
    [city] = thread.interrupts
    thread.run(resume=[resolved(city, {"answer": "Oslo"})])
    thread.run(resume=[resolved(thread.interrupts[0], 2)])
    send_message(stack.customer, unique(), str(poet), agent="poet")

    assert (city["reason"], city["message"]) == ("input_required", "Which city?")
    assert (thread.drawn[-1], thread.interrupts) == (("assistant", "3 days in Oslo"), [])
    assert "Answer in verse." in poet.requests[0].system
    body = {"threadId": "t", "runId": "r", "messages": [said("Hi.")]}
    assert stack.visitor.http.post("/ag-ui?agent=poet", json=body).status_code == 404


def test_an_approval_within_a_graph_or_a_sub_agent_is_an_interrupt_for_a_call_that_is_drawn(stack, node):
    label = unique()
    twice = stack.model.script(*[Call("confirmed", label=label)] * 2, "Filed.")
    paying, filing = Thread(node, stack.customer, query="?agent=batched"), Thread(node, stack.customer)
    paying.run(asking_for(Call("pay", label=label), Call("pay", label=label)))
    filing.run(str(stack.model.script(Call("clerk", input=str(twice)), "Done.")))

    for thread in (paying, filing, filing):
        calls = {call["id"] for each in thread.messages for call in each.get("toolCalls", ())}
        assert thread.interrupts and {each["toolCallId"] for each in thread.interrupts} <= calls
        thread.run(resume=[resolved(each, True) for each in thread.interrupts])

    assert [run["tool"] for run in stack.runs(label)] == ["pay", "pay", "confirmed", "confirmed"]
    for thread in (paying, filing):
        kinds = [kind for kind, _ in thread.drawn]
        assert (kinds.count("call"), kinds.count("tool"), thread.interrupts) == (3, 3, [])
    assert ("tool", "Filed.") in filing.drawn
    assert paying.drawn.count(("tool", "The call was approved.")) == 2


def test_copilotkits_decision_gives_way_to_the_result_and_its_choice_of_a_tool_holds(stack, thread):
    label, suggesting = unique(), stack.model.script(Call("paint"))
    thread.run(asking_for(Call("confirmed", label=label)))
    [asked], decision = thread.interrupts, '{"approved":true}'
    thread.messages.append(
        {"id": "d", "role": "tool", "toolCallId": asked["toolCallId"], "content": decision}
    )

    thread.run(resume=[resolved(asked, decision)])
    choice = {"type": "function", "function": {"name": "paint"}}
    messages = [*thread.messages, said(str(suggesting))]
    post_run(
        stack.customer, unique(), messages=messages, tools=[PAINT], forwardedProps={"toolChoice": choice}
    )

    assert [text for kind, text in thread.drawn if kind == "tool"] == [f"confirmed ran {label}"]
    assert suggesting.requests[0].body["tool_choice"] == choice


def test_a_run_waits_while_its_user_links_an_account(stack, node):
    label, thread = unique(), Thread(node, stack.other_customer)
    thread.run(asking_for(Call("linked", label=label)))
    [link] = thread.interrupts
    assert (link["reason"], link["metadata"]["providers"]) == ("agent-orchestrator:link_account", ["claude"])

    thread.start(resume=[resolved(link)])
    thread.until("RUN_STARTED")
    thread.user.http.put("/connections/claude", json={"token": unique()}).raise_for_status()
    thrown = thread.end()
    thread.user.http.delete("/connections/claude").raise_for_status()

    assert (thrown, thread.interrupts) == (None, [])
    assert thread.drawn[1:3] == [("call", "linked"), ("tool", f"linked ran {label}")]


def test_the_conversation_follows_an_edit_and_a_regeneration(stack, thread):
    script = stack.model.script(lambda request: f"Re: {request.last[:5]}")
    thread.run(f"First {script}")
    thread.run("Wrong")

    thread.messages[2:] = [said("Right")]
    thread.run()
    del thread.messages[3:]
    thread.run()

    edited = [f"First {script}", "Re: First", "Right"]
    assert [heard(each) for each in script.requests[2:]] == [edited, edited]
    assert [text for _, text in thread.drawn] == [*edited, "Re: Right"]


@pytest.mark.parametrize("fixed", [("id",), ("runId",), ("id", "runId")], ids="+".join)
def test_a_client_that_sends_only_its_newest_message_loses_nothing(stack, fixed):
    label, session_id = unique(), unique()
    script = stack.model.script(
        *["Noted.", "Noted."], *[Call("confirmed", label=label), "Done."] * 2, lambda _: "Noted."
    )
    # Only the very same request, twice in a row, is a repeat.
    texts = [str(script), "Next.", "Do it.", "yes", "Do it.", "yes", "Next.", "Next."]

    for text in texts:
        message = said(text, "1" if "id" in fixed else None)
        run = {"runId": "1"} if "runId" in fixed else {}
        assert post_run(stack.customer, session_id, messages=[message], **run)[-1]["type"] == "RUN_FINISHED"

    told = [text_of(each) for each in script.requests[-1].messages if each["role"] == "user"]
    assert told == [text for text in texts[: -1 if len(fixed) == 2 else None] if text != "yes"]
    assert len(stack.runs(label)) == 2


@pytest.mark.parametrize(("kept", "new_ids"), [(2, False), (3, False), (100, True)])
def test_a_history_that_is_trimmed_or_has_new_ids_loses_and_doubles_nothing(stack, thread, kept, new_ids):
    script = stack.model.script(Call("managed"), lambda _: "Noted.")
    thread.run(str(script))
    [waiting] = thread.interrupts

    for text in ("Two.", "Three."):
        messages = [*(each for each in thread.messages if each["role"] != "activity"), said(text)][-kept:]
        thread.messages = [each | {"id": unique()} if new_ids else each for each in messages]
        thread.run(resume=[resolved(waiting)])

    assert heard(script.requests[2]) == [*heard(script.requests[1]), "Noted.", "Three."]
    assert heard(script.requests[1])[0] == str(script) and thread.interrupts == [waiting]


def test_an_edit_leaves_a_cancelled_request_behind(stack, thread):
    thread.run("Hello.")
    thread.run(asking_for(Call("managed")))

    thread.messages[2:] = [said("Never mind.")]
    finished = thread.run(resume=[cancelled(thread.interrupts[0])])

    assert finished["outcome"] == SUCCESS
    assert [text for _, text in thread.drawn] == [
        "Hello.",
        "echo: Hello.",
        "Never mind.",
        "echo: Never mind.",
    ]


def test_a_history_that_we_never_saw_is_read_and_a_reloaded_page_goes_on(stack, node, thread):
    script = stack.model.script(lambda request: "Noted.")
    calls = [{"id": key, "type": "function", "function": {"name": "look", "arguments": "{}"}} for key in "ab"]
    thread.messages = [
        said(f"Look. {script}"),
        {"id": "2", "role": "reasoning", "content": "A thought."},
        {"id": "3", "role": "assistant", "toolCalls": calls},
        {"id": "4", "role": "tool", "toolCallId": "a", "content": "Seen."},
    ]
    thread.run("And?")
    greeting = {"id": "hi", "role": "assistant", "content": "Hi!"}
    reloaded = Thread(node, stack.customer, thread.id, messages=[greeting, said("Lost.")])
    reloaded.run("More.")

    before = [f"Look. {script}", "", "Seen.", "And?"]
    assert [heard(each) for each in script.requests] == [before, [*before, "Noted.", "Lost.", "More."]]


def test_a_reloaded_page_learns_what_waits(stack, node, thread):
    label = unique()
    thread.run(asking_for(Call("confirmed", label=label)))
    reloaded = Thread(node, stack.customer, thread.id)
    reloaded.run()
    assert (reloaded.drawn, reloaded.interrupts) == (thread.drawn[1:], thread.interrupts)


@pytest.mark.parametrize("approves", [True, False])
def test_a_client_can_answer_by_sending_its_request_again_with_a_resume(stack, approves):
    label, session_id = unique(), unique()
    request = {"runId": "1", "messages": [said(asking_for(Call("confirmed", label=label)))]}
    [asked] = post_run(stack.customer, session_id, **request)[-1]["outcome"]["interrupts"]

    resume = [resolved(asked, True) if approves else cancelled(asked)]
    events = post_run(stack.customer, session_id, **request, resume=resume)

    assert events[-1]["outcome"] == SUCCESS and len(stack.runs(label)) == approves
    assert "Waiting for approval" not in json.dumps(events)


def test_a_repeated_run_id_picks_up_after_a_dropped_connection(stack, thread, tmp_path):
    label, hold = unique(), threading.Event()
    counting = Reply("Counting.", [Call("count", label=label, until=str(tmp_path / "go"))])
    script = stack.model.script(counting, Reply("It is all counted.", hold=hold))

    thread.start(str(script), runId="run")
    thread.until("TOOL_CALL_END")
    thread.drop()
    thread.start(runId="run")
    thread.until("RUN_STARTED")
    (tmp_path / "go").touch()
    thread.until("TOOL_CALL_RESULT")
    thread.drop()
    hold.set()
    finished = thread.run(runId="run")

    assert finished["outcome"] == SUCCESS and (len(stack.runs(label)), len(script.requests)) == (1, 2)
    assert thread.drawn[1:] == [
        ("assistant", "Counting."),
        ("call", "count"),
        ("tool", f"count ran {label}"),
        ("assistant", "It is all counted."),
    ]


@pytest.mark.parametrize("before", [[], ["Hello."]], ids=["first", "later"])
def test_a_retry_with_a_new_run_id_joins_a_turn_that_it_has_had_nothing_of(stack, thread, before):
    label, hold = unique(), threading.Event()
    script = stack.model.script(Call("count-python", label=label), Reply("It is counted.", hold=hold))
    for text in before:
        thread.run(text)
    sent = [*thread.messages, said(str(script))]
    thread.messages = [*sent]
    thread.start()
    turn_id = thread.until("RUN_STARTED")["metadata"]["turnId"]
    thread.until("TOOL_CALL_RESULT")
    thread.drop()

    thread.messages = sent
    thread.start()
    joined = thread.until("RUN_STARTED")["metadata"]["turnId"]
    hold.set()

    assert (joined, thread.end(), len(stack.runs(label))) == (turn_id, None, 1)
    assert thread.drawn[-2:] == [("tool", f"count-python ran {label}"), ("assistant", "It is counted.")]


def test_a_reply_that_was_cancelled_can_be_regenerated(stack, thread):
    hold = threading.Event()
    thread.start(str(stack.model.script(Reply("One two.", hold=hold), "Three.")))
    turn_id = thread.until("RUN_STARTED")["metadata"]["turnId"]
    thread.until("TEXT_MESSAGE_CONTENT")
    thread.drop()
    stack.customer.http.post(f"/invoke/{turn_id}/cancel").raise_for_status()

    del thread.messages[1:]
    thread.run()
    hold.set()

    assert thread.drawn[-1][1].endswith("Three.")


def test_a_reply_that_was_cut_off_is_completed_in_place_by_the_next_run(stack, thread):
    hold = threading.Event()
    script = stack.model.script(Reply("One two three.", hold=hold), "Four.")

    thread.start(str(script))
    thread.until("TEXT_MESSAGE_CONTENT")
    thread.drop()
    assert thread.drawn[-1][1].strip() == "One"
    thread.start("Go on.")
    thread.until("RUN_STARTED")
    hold.set()

    assert thread.end() is None
    assert thread.drawn[1:] == [("assistant", "One two three."), ("user", "Go on."), ("assistant", "Four.")]


def test_a_run_brings_the_turns_that_nobody_heard_with_their_failures(stack, thread):
    script = stack.model.script(Call("managed"), Fail(400), "Here again.")
    thread.run(str(script))
    [waiting] = thread.interrupts
    stack.customer.wait(decide(stack, waiting))

    finished = thread.run("Any news?", resume=[resolved(waiting)])

    (_, note), reply = thread.drawn[-2:]
    assert note.startswith("That turn failed. model_rejected") and reply == ("assistant", "Here again.")
    assert finished["outcome"] == SUCCESS


@one_engine
def test_only_the_newest_of_many_missed_turns_are_shown(stack, thread):
    thread.run("Hello.")
    texts = [f"Message {number}." for number in range(MAX_UNASKED_TURNS + 2)]
    for text in texts:
        stack.customer.ask(text, thread.id)

    thread.run()

    shown = [text for _, text in thread.drawn[2:]]
    assert shown == [f"echo: {text}" for text in texts[1:]]


def test_a_client_that_keeps_no_ids_is_told_in_text_what_it_missed(stack):
    label, session_id = unique(), unique()
    finished = send_message(stack.customer, session_id, asking_for(Call("managed", label=label)))[-1]
    stack.customer.wait(decide(stack, *finished["outcome"]["interrupts"]))

    events = send_message(stack.customer, session_id, "Any news?")

    text = "".join(each["delta"] for each in events if each["type"] == "TEXT_MESSAGE_CONTENT")
    assert text.startswith("While you were away") and text.endswith(f"ran {label}\n\n---\n\necho: Any news?")


def test_a_failure_is_a_run_error_and_strands_nobody(stack, thread):
    script = stack.model.script(Call("confirmed"), Fail(400), "Here again.")
    thread.run(str(script))
    [interrupt] = thread.interrupts

    failed = thread.run(resume=[resolved(interrupt, True)])
    assert (failed["type"], failed["code"], thread.interrupts) == ("RUN_ERROR", "model_rejected", [interrupt])

    assert thread.run(resume=[cancelled(interrupt)])["outcome"] == SUCCESS
    assert thread.run("Hello?")["outcome"] == SUCCESS and thread.drawn[-1] == ("assistant", "Here again.")


def test_an_interrupt_is_answered_only_by_its_owner_in_its_thread(stack, thread):
    label = unique()
    thread.run(asking_for(Call("confirmed", label=label)))
    [interrupt] = thread.interrupts

    for user, session_id in ((stack.other_customer, thread.id), (stack.customer, unique())):
        assert send_resume(user, session_id, interrupt["id"])[-1]["code"] == "not_found"
        post_run(user, session_id, resume=[cancelled(interrupt)])
    borrowed = post_run(stack.other_customer, thread.id, messages=thread.messages)
    assert [event["type"] for event in borrowed] == ["RUN_STARTED", "RUN_ERROR"]
    assert len(stack.customer.get(f"/conversations/{thread.id}")["waits"]) == 1

    stack.customer.http.delete(f"/conversations/{thread.id}").raise_for_status()
    assert thread.run(resume=[cancelled(interrupt)])["outcome"] == SUCCESS
    assert stack.runs(label) == []


def test_files_go_in_with_a_message_and_come_back_with_a_result(stack, thread):
    script = stack.model.script(Call("chart"), "See the chart.", "Yes.")
    notes = {"type": "data", "mimeType": "text/plain", "value": base64.b64encode(b"Buy milk.").decode()}

    thread.run(
        [
            {"type": "text", "text": str(script)},
            IMAGE,
            {"type": "document", "source": notes, "metadata": {"filename": "notes.txt"}},
        ]
    )

    first = script.requests[0]
    assert {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}} in first.messages[-1][
        "content"
    ]
    assert "notes.txt" in first.last and "Buy milk." in first.last
    [(_, chart)] = [content for kind, content in thread.drawn if kind == "tool"]
    file_id = chart["source"]["value"]
    assert (chart["type"], chart["metadata"]["filename"]) == ("image", "chart.png")
    assert stack.customer.http.get(f"/v1/files/{file_id}/content").content == b"a picture"
    assert f"/sessions/files/{file_id}" in thread.drawn[-1][1]

    assert (
        thread.run([{"type": "image", "source": {"type": "file", "value": "file-0"}}])["code"]
        == "file_not_found"
    )
    thread.messages[-1] = said([{"type": "text", "text": "This one?"}, chart])
    assert thread.run()["outcome"] == SUCCESS
    assert "chart.png" in script.requests[2].last and script.requests[2].text.count("Buy milk.") == 1


def test_a_front_end_tool_can_return_an_image(stack, thread):
    script = stack.model.script(Call("paint"), "Pretty.", "Bye.")
    [call] = thread.run(str(script), tools=[PAINT])["outcome"]["pendingToolCallIds"]
    content = [{"type": "text", "text": "Painted."}, IMAGE]
    thread.messages.append({"id": "r", "role": "tool", "toolCallId": call, "content": content})

    thread.run(tools=[PAINT])
    thread.run("Thanks.")

    _, second, third = script.requests
    assert heard(second)[-2] == "Painted." and PNG in json.dumps(second.messages[-1])
    assert heard(third) == [*heard(second), "Pretty.", "Thanks."]


@one_engine
def test_the_docs_examples_get_through_an_approval(stack):
    label = unique()
    script = "".join(examples("docs/ag-ui.md", "js")) + "function confirm() { return true; }"
    for written, ours in {
        "http://127.0.0.1:8081": stack.url,
        "${process.env.AGENT_TOKEN}": stack.customer.token,
        '"Where is my order A-1001?"': json.dumps(asking_for(Call("confirmed", label=label))),
    }.items():
        script = script.replace(written, ours)

    asked, answered = run_script(script).splitlines()

    assert asked.startswith("Waiting for approval") and answered == f"confirmed ran {label}"


@one_engine
@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"threadId": "a\n"}, 400, "threadId: a session id is"),
        ({"runId": "r" * 257}, 400, "runId: String should have at most 256"),
        ({"messages": [said(" ")]}, 400, "the user's message is blank"),
        (
            {"messages": [said([{"type": "image"}] * 30_000)]},
            400,
            "content.parts[0].image.source: Field required",
        ),
        ({"messages": [{"role": "x" * 5000}]}, 400, f"Input tag '{'x' * 100}' found"),
        ({"messages": [0] * 10_001}, 400, "messages: there are 10,001; the limit is 10,000"),
        ({"tools": [0] * 129}, 400, "tools: there are 129; the limit is 128"),
        ({"tools": [{"name": "a b"}]}, 400, "tools[0].name"),
        ({"context": [0] * 1001}, 400, "context: there are 1,001; the limit is 1,000"),
        ({"context": [{"description": "", "value": "x" * 2**21}]}, 413, "2,097,152 bytes"),
        ({"resume": [0] * 1001}, 400, "resume: there are 1,001; the limit is 1,000"),
        ({"forwardedProps": {"a": "x" * 2**16}}, 413, "forwardedProps: it is larger"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_a_bad_request_is_refused_with_its_cause(stack, fields, status, cause):
    body = {"threadId": unique(), "runId": "r", "messages": [said("Hi.")], **fields}

    response = stack.customer.http.post("/ag-ui", json=body)

    assert response.status_code == status and cause in response.json()["error"]
