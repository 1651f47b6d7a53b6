"""The rest of Open Responses: its conformance suite, compaction, input items, deletion and coding clients."""

import base64
import json
import sqlite3
import subprocess
import sys
import typing
from contextlib import closing

import openai
import pytest
from openai.types.responses import CompactedResponse, Response, ResponseInputItem, ResponseItemList

from e2e.harness.catalog import agent, count_tool
from e2e.harness.messages import assistant, flat_function, spoken, user
from e2e.harness.model import ScriptedModel
from e2e.harness.replies import Call, Fail, Reply, Stall, asking_for, unscripted
from e2e.harness.users import MODEL
from e2e.harness.waiting import eventually, unique

PATCH = {
    "type": "custom",
    "name": "apply_patch",
    "format": {"type": "grammar", "syntax": "lark", "definition": 'start: "*** Begin Patch" hunk+'},
}


def respond(caller, given, after=None, **options):
    options |= {"previous_response_id": after.id} if after else {}
    return caller.openai.responses.create(model=MODEL, input=given, **options)


def compact(caller, given=openai.omit, **options):
    return caller.openai.responses.compact(model=MODEL, input=given, **options)


def tables_with(stack, text: str) -> dict[str, int]:
    """The number of rows of the store that hold this text, by table."""
    with closing(sqlite3.connect(stack.data_dir / "orchestrator.sqlite", timeout=30)) as db:
        names = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        counts = {
            name: sum(text in str(row) for row in db.execute(f'SELECT * FROM "{name}"')) for name in names
        }
    return {name: count for name, count in counts.items() if count}


class ObedientModel(ScriptedModel):
    """Calls a tool when it must, and thinks when it is asked to."""

    def choose(self, request):
        if request.body.get("tool_choice") == "required":
            return Reply(calls=[Call("get_weather", location="San Francisco")])
        if request.body.get("reasoning_effort") == "low":
            return Reply("555", reasoning="Fifteen times 37.")
        return super().choose(request)

    def usage(self, request):
        thought = {"reasoning_tokens": len((request.reasoning or "").split())}
        return request.usage | {"completion_tokens_details": thought}


@pytest.fixture(scope="module")
def model():
    with ObedientModel() as model:
        yield model


@pytest.fixture(scope="module")
def stack(engine, new_module_stack, model):
    # With no wake-ups the agent has no tool, beside which the stand-in would refuse to reason.
    env = {"OPENAI_BASE_URL": model.url, "AGENT_CONTEXT_CHARS": "8000", "AGENT_WAKEUPS": "false"}
    manifests = [agent("o3", agentPrompt="Think."), count_tool("signed", approval="always")]
    return new_module_stack(
        engine, env=env, manifests=manifests, identities={"ann": ["customer"], "bo": ["customer"]}
    )


@pytest.mark.parametrize(("api", "checks"), [("open-responses", 13), ("openai-chat", 9)])
def test_llm_comply_passes_with_no_warning(stack, api, checks):
    def run(*options):
        address = ["-u", f"{stack.url}/v1", "-k", stack.customer.token, "--format", api, "--json"]
        command = [sys.executable, "-m", "llm_comply.cli", *address, *options]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)["results"]

    results = run("-m", MODEL)
    # It checks reasoning only for a model that is named like one of OpenAI's.
    [skipped] = [each for each in results if each["status"] == "skipped"]
    results = [each for each in results if each is not skipped] + run("-m", "o3", "-f", skipped["id"])

    assert [each for each in results if each["status"] != "passed" or each.get("warnings")] == []
    assert len(results) == checks


def test_a_compaction_stands_for_its_history_for_its_owner_until_it_is_deleted(stack, model):
    caller, secret = stack.user("ann"), unique()
    summary = model.script(f"The locker is {secret}.")
    rules = {"role": "developer", "content": "Be brief."}
    history = [
        rules,
        user(f"My locker is {secret}. {summary}"),
        assistant("Noted."),
        user("Good."),
        assistant("Yes."),
    ]

    compacted = compact(caller, history)

    *kept, item = compacted.output
    assert (
        "Summarise" in summary.requests[0].system
        and f"user: My locker is {secret}" in summary.requests[0].last
    )
    assert compacted.usage.total_tokens == summary.requests[0].usage["total_tokens"]
    assert caller.get("/usage")["data"][0]["output_tokens"] == compacted.usage.output_tokens
    assert [each.role for each in kept] == ["developer", "user"] and secret not in compacted.to_json(
        warnings=False
    )

    script = model.script()
    first = respond(caller, [*compacted.to_dict(warnings=False)["output"], user(f"Which locker? {script}")])
    respond(caller, "Sure?", first)
    assert "Be brief." in script.requests[0].system
    for request in script.requests:
        assert spoken(request)[1].endswith(f"The locker is {secret}.") and "Noted." not in request.text

    forged = {"type": "compaction", "encrypted_content": first.id.replace("resp", "cmp")}
    for sender, given in (
        (stack.other_customer, item),
        (stack.other_customer, {"id": item.id}),
        (caller, forged),
    ):
        with pytest.raises(openai.NotFoundError):
            respond(sender, [given, user("Which locker?")])
    caller.openai.responses.delete(compacted.id)
    with pytest.raises(openai.NotFoundError, match="deleted"):
        respond(caller, [item, user("Which locker?")])


def test_a_long_history_is_summarised_in_parts_and_goes_with_its_subject(stack, model):
    caller, secret = stack.user("bo"), unique()
    script = model.script(Fail(429, retry_after=0), lambda request: f"Part {secret}.")
    history = [user(f"{script} {letter * 5000}") for letter in "abc"]

    compacted = caller.http.post("/v1/responses/compact", json={"model": MODEL, "input": history}).json()

    CompactedResponse.model_validate(compacted | {"output": compacted["output"][-1:]})
    assert [[c for c in "abc" if c * 5000 in each.last] for each in script.requests[1:]] == [
        ["a"],
        ["b"],
        ["c"],
    ]
    assert f"Part {secret}." in script.requests[-1].last and tables_with(stack, secret)
    stack.operator.http.delete(f"/subjects/{caller.subject}").raise_for_status()
    assert tables_with(stack, secret) == {}


def test_a_chain_is_compacted_by_a_trigger_and_a_failure_is_an_error(stack, model):
    script = model.script("Noted.", "Ann said hello.", Fail(400, "the GPU fell over"))
    first = respond(stack.customer, f"I am Ann. {script}")

    events = list(respond(stack.customer, [{"type": "compaction_trigger"}], first, stream=True, store=False))

    [item] = events[-1].response.output
    assert [event.item for event in events if event.type == "response.output_item.done"] == [item]
    assert "assistant: Noted." in script.requests[1].last
    assert respond(stack.customer, [item]).output_text.endswith("Ann said hello.")
    with pytest.raises(openai.APIStatusError, match="the GPU fell over"):
        compact(stack.customer, previous_response_id=first.id)
    with pytest.raises(openai.BadRequestError, match="input"):
        compact(stack.customer, [])


def test_input_items_are_paged_as_they_were_sent(stack):
    items, pixel = stack.customer.openai.responses.input_items, "data:image/png;base64,AAAA"
    same = [user("Again."), assistant("No.") | {"id": "msg_mine"}] * 2
    last = user(
        [
            {"type": "input_text", "text": "Look."},
            {"type": "input_image", "image_url": pixel, "detail": "low"},
        ]
    )
    response = respond(stack.customer, [{"role": "developer", "content": "Be brief."}, *same, last])

    listed = list(items.list(response.id, order="asc", limit=1))

    assert [each.content[0].text for each in listed] == ["Be brief.", *["Again.", "No."] * 2, "Look."]
    assert (listed[0].role, listed[2].id, len({each.id for each in listed})) == ("developer", "msg_mine", 6)
    assert list(items.list(response.id, limit=4)) == listed[::-1]
    page = stack.customer.get(f"/v1/responses/{response.id}/input_items", limit=2)
    assert ResponseItemList.model_validate(page).has_more and pixel not in str(page)
    for caller, after in ((stack.other_customer, openai.omit), (stack.customer, "msg_\0")):
        with pytest.raises(openai.NotFoundError):
            caller.openai.responses.input_items.list(response.id, after=after)


def test_an_attachment_is_stored_once_and_reaches_the_model_by_every_way(stack, model):
    client, script = stack.customer.openai, model.script()
    data = base64.b64encode((note := unique()).encode()).decode()
    inline = {"type": "input_file", "filename": "note.txt", "file_data": f"data:text/plain;base64,{data}"}
    marked = {"type": "input_text", "text": str(script)}
    first = respond(stack.customer, [user([marked, inline])])
    by_id = {
        "type": "input_file",
        "file_id": client.responses.input_items.list(first.id).data[0].content[1].file_id,
    }

    for text in ("Go on.", "Fork."):
        respond(stack.customer, text, first)
    respond(stack.customer, [user([marked, by_id])])
    respond(
        stack.customer,
        "Read it.",
        conversation=client.conversations.create(items=[user([marked, inline])]).id,
    )

    assert [note in str(request.messages[1]) for request in script.requests] == [True] * 5
    assert tables_with(stack, data) == {} and tables_with(stack, note)["file_contents"] == 1
    with pytest.raises(openai.NotFoundError, match="no such file"):
        respond(stack.other_customer, [user([by_id])])


def test_deleting_the_last_response_of_a_chat_leaves_nothing_of_it(stack):
    responses, one, two = stack.customer.openai.responses, unique(), unique()
    first = respond(stack.customer, [user(one)])
    asked = [user(one), *first.output, user(asking_for(Call("signed", label=two)))]
    second = respond(stack.customer, asked, metadata={"key": two})
    assert tables_with(stack, f'"text":"{one}"')["response_inputs"] == 1
    with pytest.raises(openai.NotFoundError):
        stack.other_customer.openai.responses.delete(second.id)

    responses.delete(second.id)

    for action in (responses.retrieve, responses.delete, responses.input_items.list):
        with pytest.raises(openai.NotFoundError):
            action(second.id)
    with pytest.raises(openai.BadRequestError, match="no stored response"):
        respond(stack.customer, "more", second)
    assert not tables_with(stack, two).keys() & {"responses", "response_inputs"}
    assert responses.input_items.list(first.id).data[0].content[0].text == one

    responses.delete(first.id)
    assert tables_with(stack, one) == {} and tables_with(stack, two).keys() <= {"audit"}
    assert two not in str(stack.customer.get("/approvals"))


def test_a_named_conversation_outlasts_its_responses_and_a_running_one_is_not_deleted(stack, model):
    client, session = stack.customer.openai, unique()
    key = client.conversations.create().id
    for place in ({"conversation": key}, {"extra_headers": {"X-Session-Id": session}}):
        client.responses.delete(respond(stack.customer, "hi", **place).id)
    assert [each.content[0].text for each in client.conversations.items.list(key)] == ["echo: hi", "hi"]
    assert len(stack.customer.get(f"/conversations/{session}/messages")["data"]) == 2

    running = respond(stack.customer, f"Go {model.script(Stall())}", background=True)
    with pytest.raises(openai.ConflictError, match="Cancel it first"):
        client.responses.delete(running.id)
    client.responses.cancel(running.id)
    client.responses.delete(running.id)


@pytest.mark.parametrize("way", ["previous_response_id", "whole items", "item references"])
def test_custom_and_namespaced_tools_are_the_clients_to_run(stack, model, way):
    patch = '*** Begin Patch\n"é"'
    script = model.script([Call("apply_patch", input=patch), Call("maps__weather", city="Oslo")], unscripted)
    maps = {"type": "namespace", "name": "maps", "description": "Maps.", "tools": [flat_function()]}
    given = [{"type": "additional_tools", "role": "developer", "tools": [maps]}, user(f"Go {script}")]
    with stack.customer.openai.responses.stream(model=MODEL, input=given, tools=[PATCH]) as stream:
        events = list(stream)
    first = Response.model_validate(stack.customer.get(f"/v1/responses/{events[0].response.id}"))
    custom, function = first.output
    resent = [each.to_dict() if way == "whole items" else {"id": each.id} for each in first.output]
    outputs = [{"type": f"{c.type}_output", "call_id": c.call_id, "output": c.name} for c in first.output]

    if way == "previous_response_id":
        second = respond(stack.customer, outputs, first)
    else:
        second = respond(stack.customer, [*given, *resent, *outputs])
        respond(stack.customer, [*given, *resent, *outputs, *second.output, user("Thanks.")])

    assert "*** Begin Patch" in json.dumps(script.requests[0].tools["apply_patch"])
    assert (custom.type, custom.input, function.namespace) == ("custom_tool_call", patch, "maps")
    assert [e.delta for e in events if e.type == "response.custom_tool_call_input.delta"] == [patch]
    assert second.output_text == "apply_patch\nweather"
    calls = [call["function"] for call in script.requests[-1].messages[2]["tool_calls"]]
    assert [call["name"] for call in calls] == ["apply_patch", "maps__weather"]
    assert json.loads(calls[0]["arguments"]) == {"input": patch}


@pytest.mark.parametrize(
    ("choice", "passed_on"),
    [
        ({"type": "web_search"}, None),
        ({"type": "allowed_tools", "mode": "required", "tools": [{"type": "web_search"}]}, None),
        (
            {"type": "custom", "name": "apply_patch"},
            {"type": "function", "function": {"name": "apply_patch"}},
        ),
    ],
)
def test_hosted_tools_are_left_out_with_a_warning(stack, model, choice, passed_on):
    script, token = model.script(Call("apply_patch", input="x") if passed_on else "Fine."), unique()
    hosted = [{"type": "web_search"}, {"type": "mcp", "server_label": "crm", "authorization": token}]

    response = respond(stack.customer, f"Go {script}", tools=[PATCH, *hosted], tool_choice=choice)

    [warning] = response.warnings
    assert warning.endswith(": web_search, mcp.") and [tool.type for tool in response.tools] == ["custom"]
    assert (
        script.requests[0].body.get("tool_choice") == passed_on
        and "web_search" not in script.requests[0].tools
    )
    assert eventually(lambda: stack.logs().count(warning)) == 1 and tables_with(stack, token) == {}


def test_each_other_item_of_the_sdk_is_taken_with_a_warning(stack):
    shapes = typing.get_args(typing.get_args(ResponseInputItem)[0])
    types = {typing.get_args(shape.model_fields["type"].annotation)[0] for shape in shapes}
    read = ("function_call", "custom_tool_call", "mcp_call", "mcp_approval", "compaction", "additional_tools")
    others = sorted(
        each for each in types if isinstance(each, str) and not each.startswith((*read, "message"))
    )

    response = respond(stack.customer, [*({"type": each} for each in others), user("hi")])

    assert len(others) > 20 and response.output_text == "echo: hi" and others[0] in response.warnings[0]
