"""`X-Agent-Activity: items`: the service's calls and approvals as items, through the real clients."""

import base64
import json
import threading
from contextlib import contextmanager
from pathlib import Path

import agents
import openai
import pydantic
import pytest
from openai.types.responses import Response, ResponseStreamEvent

from e2e.harness.catalog import agent, count_tool, tool
from e2e.harness.clients import start_script
from e2e.harness.messages import flat_function, user
from e2e.harness.replies import Call, Reply, Stall, asking_for
from e2e.harness.users import MODEL
from e2e.harness.waiting import eventually, unique
from e2e.protocols import desk, exporting
from e2e.protocols.responses import ACTIVITY, answer_approval, decision, respond

agents.set_tracing_disabled(True)
EVENT = pydantic.TypeAdapter(ResponseStreamEvent)


@pytest.fixture(scope="module")
def stack(stack):
    stack.add(
        count_tool("signed", approval="always"),
        count_tool("countersigned", approval="always", approverRoles=["manager"]),
        agent("clerk", agentPrompt="Do it.", toolRefs=["signed"]),
        tool("export", python="e2e.protocols.exporting:export"),
    )
    return stack


def kinds(response) -> list[str]:
    return [item.type for item in response.output]


def streamed(caller, given, **options):
    """The events and the final response, by the SDK's helper, which refuses events that do not add up."""
    with caller.openai.responses.stream(
        model=MODEL, input=given, extra_headers=ACTIVITY, **options
    ) as stream:
        events, final = list(stream), stream.get_final_response()
    for event in events:
        EVENT.validate_python(event.to_dict(warnings=False))
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert "".join(e.delta for e in events if e.type == "response.output_text.delta") == final.output_text
    stored = Response.model_validate(caller.get(f"/v1/responses/{final.id}"))
    assert [item.id for item in stored.output] == [item.id for item in final.output]
    return events, stored


def session_of(caller, response) -> str:
    return caller.get(f"/invoke/turn-{response.id[5:]}")["session_id"]


def test_calls_and_their_outcomes_are_items_only_with_the_header(stack):
    label = unique()
    request = asking_for(Call("count-python", label=label), Call("count-python", label=label, fail="No ink."))

    response = respond(stack.customer, request)

    ran, failed, _ = Response.model_validate(stack.customer.get(f"/v1/responses/{response.id}")).output
    assert stack.customer.openai.responses.retrieve(response.id) == response
    assert (ran.name, json.loads(ran.arguments)) == ("count-python", {"label": label})
    assert (ran.status, ran.output, failed.status) == ("completed", f"count-python ran {label}", "failed")
    assert failed.error.content[0]["text"].startswith("Error (")
    both = f"{request}\n{Call('signed')}"
    assert kinds(stack.customer.openai.responses.create(model=MODEL, input=both)) == ["message"]
    with pytest.raises(openai.BadRequestError, match="X-Agent-Activity"):
        respond(stack.customer, "hi", {"X-Agent-Activity": "everything"})


@pytest.mark.parametrize("background", [False, True])
def test_a_stream_shows_a_call_while_it_runs_and_none_that_waits_at_the_gate(stack, tmp_path, background):
    responses, release, events = stack.customer.openai.responses, tmp_path / "release", []
    script = stack.model.script(Reply("On it.", [Call("sleep", until=str(release)), Call("signed")]))

    for event in respond(stack.customer, f"Go {script}", stream=True, background=background):
        events.append(event)
        if event.type == "response.mcp_call.in_progress":
            [running] = responses.retrieve(events[0].response.id).output
            assert (running.id, running.status) == (event.item_id, "in_progress")
            release.touch()

    final = events[-1].response
    assert kinds(final) == ["message", "mcp_call", "mcp_approval_request"]
    assert [event.type for event in events if getattr(event, "output_index", None) == 1] == [
        "response.output_item.added",
        "response.mcp_call_arguments.delta",
        "response.mcp_call_arguments.done",
        "response.mcp_call.in_progress",
        "response.mcp_call.completed",
        "response.output_item.done",
    ]
    assert responses.retrieve(final.id) == final
    for after in range(0, len(events), 4) if background else ():
        assert list(responses.retrieve(final.id, stream=True, starting_after=after)) == events[after + 1 :]


WAYS = ["previous_response_id", "conversation", "session", "whole items", "item references"]


@pytest.mark.parametrize("way", WAYS)
def test_an_approval_is_answered_once_and_the_chat_goes_on(stack, way):
    label, caller, said = unique(), stack.customer, []
    script = stack.model.script(Call("signed", label=label), "Signed.", "You are welcome.")
    fixed = {"headers": {"X-Session-Id": label}} if way == "session" else {}
    fixed |= {"conversation": caller.openai.conversations.create().id} if way == "conversation" else {}

    def send(item, after=None):
        if way == "previous_response_id" and after:
            return respond(caller, [item], previous_response_id=after.id)
        if way in ("whole items", "item references"):
            shown = after.output if after else []
            said.extend([*(each if way == "whole items" else {"id": each.id} for each in shown), item])
        return respond(caller, said or [item], **fixed)

    first = send(user(f"Sign it. {script}"))
    assert kinds(first) == ["message", "mcp_approval_request"] and not stack.runs(label)
    asked = first.output[1]
    second = send(decision(asked.id), first)
    third = send(user("Thanks."), second)

    call, _ = second.output
    assert (asked.name, json.loads(asked.arguments)) == ("signed", {"label": label})
    assert (call.approval_request_id, call.output) == (asked.id, f"signed ran {label}")
    assert (second.output_text, third.output_text) == ("Signed.", "You are welcome.")
    assert script.requests[-1].text.count(f"signed ran {label}") == 1
    assert respond(caller, [decision(asked.id, False)]) == second and len(stack.runs(label)) == 1
    if way == "conversation":
        listed = caller.openai.conversations.items.list(fixed["conversation"], order="asc")
        assert [item.type for item in listed][2:5] == [asked.type, "mcp_approval_response", "mcp_call"]


def test_a_client_that_resends_calls_keeps_one_conversation_and_the_model_reads_their_results(stack):
    label = unique()
    script = stack.model.script(Call("count-python", label=label), "Counted.", "Once.")
    given = [user(f"Count. {script}")]
    first = respond(stack.customer, given)

    second = respond(stack.customer, [*given, *reversed(first.output), user("How often?")])

    assert [each["content"] for each in script.requests[-1].messages[-3:]] == [
        f"count-python ran {label}",
        "Counted.",
        "How often?",
    ]
    assert session_of(stack.customer, first) == session_of(stack.customer, second)


@pytest.mark.parametrize("background", [False, True])
def test_two_answers_in_one_request_give_one_response(stack, background):
    yes, no = unique(), unique()
    first = respond(stack.customer, asking_for(Call("signed", label=yes), Call("signed", label=no)))
    answers = [decision(first.output[1].id), decision(first.output[2].id, False, reason="Too dear.")]

    _, second = streamed(stack.customer, answers, previous_response_id=first.id, background=background)

    ran, denied = (item for item in second.output if item.type == "mcp_call")
    assert [ran.approval_request_id, denied.approval_request_id] == [each.id for each in first.output[1:]]
    assert (ran.status, denied.status) == ("completed", "failed")
    assert f"signed ran {yes}" in second.output_text and "Too dear." in second.output_text
    assert (len(stack.runs(yes)), stack.runs(no)) == (1, [])
    assert respond(stack.customer, "Ok", previous_response_id=second.id).output_text == "echo: Ok"


def test_the_reply_to_an_answer_is_streamed_and_its_items_end_in_their_order(stack):
    hold, events = threading.Event(), []
    script = stack.model.script(Call("signed"), Reply("Very well then.", hold=hold))
    first = respond(stack.customer, f"Go {script}")

    for event in respond(stack.customer, [decision(first.output[1].id, False)], stream=True):
        if event.type == "response.output_text.delta":
            events.append(event.delta)
            hold.set()

    assert events[0] == "Very"
    script = stack.model.script(Reply("On it.", [Call("count-python")]), Reply("Done.", reasoning="Fine."))
    events = stack.customer.openai.responses.create(model=MODEL, input=f"Go {script}", stream=True)
    ended = [event for event in events if event.type == "response.output_item.done"]
    assert [event.output_index for event in ended] == [0, 1]


def test_an_answer_can_come_with_a_functions_output_or_a_message_and_brings_the_clients_tools(stack):
    label, tools = unique(), [flat_function()]
    given = [user(asking_for(Call("signed", label=label), Call("weather", city="Oslo")))]
    first = respond(stack.customer, given, tools=tools)
    _, asked, call = first.output
    output = {"type": "function_call_output", "call_id": call.call_id, "output": "Sleet."}
    second = respond(stack.customer, [*given, *first.output, output, decision(asked.id)], tools=tools)
    assert second.output[0].output == f"signed ran {label}" and second.output_text.endswith("Sleet.")

    script = stack.model.script(Call("signed"), "Signed.", Call("signed"), Call("weather", city="Oslo"))
    first = respond(stack.customer, f"Go {script}")
    _, second = streamed(stack.customer, [decision(first.output[1].id), user("Again.")])
    assert kinds(second) == ["mcp_call", "message", "mcp_approval_request"]
    assert second.output_text.startswith("Signed.\n\nWaiting for approval")
    third = respond(stack.customer, [decision(second.output[2].id)], tools=tools)
    assert kinds(third) == ["mcp_call", "function_call"]
    fourth = respond(stack.customer, [decision(second.output[2].id), user("Never mind.")])
    assert (kinds(fourth), fourth.output_text) == (["message"], "echo: Never mind.")


def test_an_answer_to_a_withdrawn_approval_runs_nothing_and_does_not_block_the_chat(stack):
    label = unique()
    first = respond(stack.customer, asking_for(Call("signed", label=label), Call("signed", label=label)))
    stack.customer.openai.responses.cancel(first.id)
    late = decision(first.output[2].id)

    with pytest.raises(openai.ConflictError, match="withdrawn"):
        respond(stack.customer, [late])

    assert respond(stack.customer, [late, user("Hi.")]).output_text.endswith("echo: Hi.")
    assert not stack.runs(label)


def test_an_agent_whose_call_waits_is_incomplete_until_the_answer(stack):
    label = unique()
    _, first = streamed(stack.customer, asking_for(Call("clerk", input=str(Call("signed", label=label)))))
    assert [(item.name, item.status) for item in first.output if item.type == "mcp_call"] == [
        ("clerk", "incomplete")
    ]

    _, second = streamed(stack.customer, [decision(first.output[-1].id)])

    done = {item.name: item.output for item in second.output if item.type == "mcp_call"}
    assert done == dict.fromkeys(("clerk", "signed"), f"signed ran {label}")


def test_a_returned_file_is_cited_and_can_be_sent_back_by_its_id(stack):
    script, client = stack.model.script(), stack.customer.openai

    events, response = streamed(stack.customer, asking_for(Call("export")))

    image, _, table = cited = response.output[-1].content[0].annotations
    assert [e.annotation.file_id for e in events if hasattr(e, "annotation")] == [c.file_id for c in cited]
    assert (table.filename, client.files.content(table.file_id).text) == ("orders.csv", "id\nA-1001\n")
    parts = [{"type": "input_text", "text": str(script)}, {"type": "input_image", "file_id": image.file_id}]
    respond(stack.customer, [user(parts)])
    assert base64.b64encode(exporting.SMALL).decode() in str(script.requests[0].messages[-1])


def test_only_the_right_person_decides_and_only_in_the_right_conversation(stack):
    label, caller = unique(), stack.customer
    first = respond(caller, asking_for(Call("signed", label=label), Call("countersigned", label=label)))
    own, managers = (item.id for item in first.output[1:])
    wait_id = managers.replace("mcpr_", "wait-")

    with pytest.raises(openai.PermissionDeniedError, match="role manager must decide"):
        respond(caller, [decision(own), decision(managers)])
    with pytest.raises(openai.BadRequestError, match="both approved and denied"):
        respond(caller, [decision(own), decision(own, False)])
    with pytest.raises(openai.BadRequestError, match="10,000"):
        respond(caller, [decision(own, False, reason="x" * 10_001)])
    with pytest.raises(openai.BadRequestError, match="blank"):
        respond(caller, [decision(own), user(" ")])
    for other, given, headers in (
        (stack.other_customer, [decision(own)], {}),
        (stack.other_customer, [{"id": own}, user("hi")], {}),
        (stack.manager, [decision(managers)], {}),
        (caller, [decision(own)], {"X-Session-Id": label}),
        (caller, [decision("mcpr_\0")], {}),
    ):
        with pytest.raises(openai.NotFoundError, match="mcpr_"):
            respond(other, given, headers)
    assert own.replace("mcpr_", "wait-") in str(caller.get("/approvals")) and not stack.runs(label)

    stack.manager.http.post(f"/approvals/{wait_id}", json={"approve": False}).raise_for_status()
    queued = respond(caller, [decision(managers)], background=True)
    eventually(lambda: caller.openai.responses.retrieve(queued.id).status == "completed")
    assert answer_approval(caller, wait_id).output[0].status == "failed" and not stack.runs(label)


async def test_the_agents_sdk_pauses_for_an_approval_and_resumes(stack):
    label, address = unique(), {"base_url": f"{stack.url}/v1", "api_key": stack.customer.token}
    ours = agents.HostedMCPTool({"type": "mcp", "server_label": "agent-orchestrator"})
    async with openai.AsyncOpenAI(**address, default_headers=ACTIVITY) as client:
        desk_agent = agents.Agent("desk", model=agents.OpenAIResponsesModel(MODEL, client), tools=[ours])
        paused = await agents.Runner.run(desk_agent, asking_for(Call("signed", label=label)))
        [interruption], state = paused.interruptions, paused.to_state()
        assert interruption.name == "signed" and not stack.runs(label)

        state.approve(interruption)
        result = await agents.Runner.run(desk_agent, state)

    assert result.final_output == f"signed ran {label}" and len(stack.runs(label)) == 1


@contextmanager
def vercel(caller, request: str, **options):
    """Gives the first reply, and a function that sends the chat again, with its approval and any message."""
    source = Path(__file__).with_name("vercel_chat.js").read_text()
    with start_script(source, url=caller.url, token=caller.token, request=request, **options) as node:

        def read() -> dict:
            line = node.stdout.readline()
            assert line, node.stderr.read()
            reply = json.loads(line)
            return {part["type"]: part for part in reply["content"]} if "content" in reply else reply

        def send(message: str = "") -> dict:
            print(message, file=node.stdin, flush=True)
            return read()

        try:
            yield read(), send
        finally:
            node.kill()


def test_vercels_sdk_approves_with_its_own_parts(stack):
    label = unique()
    with vercel(stack.customer, asking_for(Call("signed", label=label)), streamed=False, store=False) as chat:
        first, send = chat
        assert first["tool-approval-request"]["toolCall"]["input"] == {"label": label}

        assert send()["tool-result"]["output"]["output"] == f"signed ran {label}"
        assert send("Thanks.")["text"]["text"] == "echo: Thanks." and len(stack.runs(label)) == 1


def test_vercels_sdk_gets_the_refund_across_a_kill_which_a_compaction_survives_too(engine, new_stack):
    stack = new_stack(engine, env=desk.SUPPORT_DESK)
    with vercel(stack.customer, desk.ASK_FOR_REFUND, streamed=True, store=True) as (first, send):
        asked = first["tool-approval-request"]["toolCall"]
        assert (asked["toolName"], asked["input"]) == ("mcp.issue-credit", desk.REFUND)
        refused = send()
        assert refused["status"] == 403 and "role manager must decide" in refused["message"]
        summary = stack.model.script(Stall(), "In short.")
        history = [user(f"Hi. {summary}"), {"type": "compaction_trigger"}]
        compacting = respond(stack.other_customer, history, background=True)
        eventually(lambda: summary.requests)

        stack.kill()
        stack.start()
        assert desk.credits(stack) == []
        desk.approve(stack)

        paid = send()
        assert paid["tool-result"]["output"]["output"] == paid["text"]["text"]
        assert send("Thanks.")["text"]["text"] == "echo: Thanks."
    assert desk.credits(stack) == [desk.REFUND["amount"]]
    compacted = eventually(lambda: stack.other_customer.openai.responses.retrieve(compacting.id).output)
    assert respond(stack.other_customer, compacted).output_text.endswith("In short.")
