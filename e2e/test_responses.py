"""The Responses API and its conversations, through the real SDK."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pydantic
import pytest
from openai.types.responses import Response, ResponseStreamEvent

from e2e.harness.catalog import count_tool
from e2e.harness.messages import flat_function, spoken, user
from e2e.harness.replies import Call, Fail, Reply, Stall, asking_for
from e2e.harness.users import MODEL
from e2e.harness.waiting import eventually, unique

TOOLS = [flat_function()]
DELTA = "response.output_text.delta"


@pytest.fixture(scope="module")
def stack(stack):
    stack.add(count_tool("signed", approval="always"))
    return stack


def respond(caller, given, after=None, **options):
    options |= {"previous_response_id": after.id} if after else {}
    return caller.openai.responses.create(model=MODEL, input=given, **options)


def ended(caller, response_id):
    def check():
        response = caller.openai.responses.retrieve(response_id)
        return response.status not in ("queued", "in_progress") and response

    return eventually(check, "the response to end")


def text_of(events) -> str:
    return "".join(event.delta for event in events if event.type == DELTA)


def until_text(stream) -> list:
    """The events up to the first text. The connection is then dropped."""
    events = []
    with stream:
        for event in stream:
            events.append(event)
            if event.type == DELTA:
                break
    return events


def output_for(call, text) -> dict:
    return {"type": "function_call_output", "call_id": call.call_id, "output": text}


def test_a_response_has_openais_shape_and_reads_the_same_later(stack):
    script = stack.model.script("Hello there.")
    options = {"instructions": "Be brief.", "metadata": {"a": "b"}, "max_output_tokens": 50, "tools": TOOLS}

    response = respond(stack.customer, f"hi {script}", **options)

    assert (response.status, response.output_text, response.metadata) == (
        "completed",
        "Hello there.",
        {"a": "b"},
    )
    assert response.usage.total_tokens == script.requests[0].usage["total_tokens"]
    assert "Be brief." in script.requests[0].system and script.requests[0].body["max_completion_tokens"] == 50
    assert stack.customer.openai.responses.retrieve(response.id) == response
    Response.model_validate(stack.customer.get(f"/v1/responses/{response.id}"))


def test_the_stream_helper_gets_text_and_calls_in_events_of_openais_shape(stack):
    script = stack.model.script(Reply("Let me look.", [Call("weather", city="A"), Call("weather", city="B")]))

    with stack.customer.openai.responses.stream(model=MODEL, input=f"Go {script}", tools=TOOLS) as stream:
        events = list(stream)
        final = stream.get_final_response()

    assert text_of(events) == final.output_text == "Let me look."
    assert [item.arguments for item in final.output[1:]] == ['{"city": "A"}', '{"city": "B"}']
    assert [event.sequence_number for event in events] == list(range(len(events)))
    for event in events:
        pydantic.TypeAdapter(ResponseStreamEvent).validate_python(event.to_dict(warnings=False))


def test_a_structured_response_parses_and_an_image_reaches_the_model(stack):
    class Count(pydantic.BaseModel):
        dots: int

    script, url = stack.model.script('{"dots": 1}'), "data:image/png;base64,AAAA"
    given = [user([{"type": "input_text", "text": str(script)}, {"type": "input_image", "image_url": url}])]

    response = stack.customer.openai.responses.parse(model=MODEL, input=given, text_format=Count)

    assert response.output_parsed == Count(dots=1)
    assert script.requests[0].body["response_format"]["json_schema"]["name"] == "Count"
    assert script.requests[0].messages[-1]["content"][1] == {"type": "image_url", "image_url": {"url": url}}


@pytest.mark.parametrize("way", ["previous_response_id", "whole items", "item references"])
def test_a_functions_output_continues_the_turn(stack, way):
    label = unique()
    given = [user(asking_for(Call("count", label=label), Call("weather", city="Oslo")))]
    first = respond(stack.customer, given, tools=TOOLS)
    [call] = first.output
    echoed = call if way == "whole items" else {"type": "item_reference", "id": call.id}

    if way == "previous_response_id":
        second = respond(stack.customer, [output_for(call, "Sleet.")], first)
    else:
        second = respond(stack.customer, [*given, echoed, output_for(call, "Sleet.")])

    assert second.output_text == f"count ran {label}\nSleet."
    assert stack.customer.openai.responses.retrieve(first.id).output == [call]


@pytest.mark.parametrize("stateless", [False, True])
def test_an_image_in_a_functions_output_reaches_the_model(stack, stateless):
    script, pixel = stack.model.script(Call("weather", city="Oslo"), "Grey."), "data:image/png;base64,AA=="
    given = [user(f"Look. {script}")]
    first = respond(stack.customer, given, tools=TOOLS)
    parts = [{"type": "input_text", "text": "The sky:"}, {"type": "input_image", "image_url": pixel}]
    output = output_for(first.output[0], parts)

    second = respond(stack.customer, *([[*given, *first.output, output]] if stateless else [[output], first]))

    *_, result, shown = script.requests[1].messages
    assert second.output_text == "Grey." and (result["role"], result["content"]) == ("tool", "The sky:")
    assert shown["content"] == [{"type": "image_url", "image_url": {"url": pixel}}]


@pytest.mark.parametrize("stream", [False, True])
def test_a_number_that_json_cannot_spell_is_not_repeated(stack, stream):
    tool = {"type": "function", "name": "f", "parameters": {"maximum": float("inf")}}
    body = json.dumps({"model": MODEL, "input": "hi", "tools": [tool], "stream": stream})
    assert '"maximum":null' in stack.customer.http.post("/v1/responses", content=body).text


def test_a_reference_stands_for_its_reply_and_so_can_be_approved(stack):
    label = unique()
    given = [user(asking_for(Call("signed", label=label)))]
    [message] = respond(stack.customer, given).output
    given += [{"type": "item_reference", "id": message.id}, user("approve")]

    with pytest.raises(openai.NotFoundError, match=message.id):
        respond(stack.other_customer, given)
    assert respond(stack.customer, given).output_text == f"signed ran {label}"


def test_responses_that_follow_one_response_never_see_each_other(stack):
    script = stack.model.script(lambda request: "|".join(spoken(request)[1:]) or "root")
    root = respond(stack.customer, str(script))

    with ThreadPoolExecutor(3) as pool:
        branches = list(pool.map(lambda name: respond(stack.customer, name, root), "abc"))

    assert [branch.output_text for branch in branches] == ["root|a", "root|b", "root|c"]
    for name, branch in zip("abc", branches, strict=True):
        assert respond(stack.customer, "more", branch).output_text == f"root|{name}|root|{name}|more"


def test_a_call_can_be_answered_again_on_another_branch(stack):
    first = respond(stack.customer, asking_for(Call("weather", city="Oslo")), tools=TOOLS)
    answers = [
        respond(stack.customer, [output_for(first.output[0], text)], first) for text in ("Sun", "Rain")
    ]
    assert [answer.output_text for answer in answers] == ["Sun", "Rain"]


def test_the_outcome_of_an_approval_opens_the_next_response_once(stack):
    label = unique()
    first = respond(stack.customer, asking_for(Call("signed", label=label)))
    [wait] = [each for each in stack.customer.get("/approvals")["data"] if each["id"] in first.output_text]
    decided = stack.customer.http.post(f"/approvals/{wait['id']}", json={"approve": True})
    stack.customer.wait(decided.json()["turn_id"])

    events = list(respond(stack.customer, "And?", first, stream=True))

    second = stack.customer.openai.responses.retrieve(events[0].response.id)
    assert text_of(events) == second.output_text and f"signed ran {label}" in second.output_text
    assert respond(stack.customer, "Thanks", second).output_text == "echo: Thanks"


def test_a_response_is_its_owners_alone_and_only_if_stored(stack):
    kept, unkept = respond(stack.customer, "hi"), respond(stack.customer, "hi", store=False)
    for caller, response in ((stack.other_customer, kept), (stack.customer, unkept)):
        for action in (caller.openai.responses.retrieve, caller.openai.responses.cancel):
            with pytest.raises(openai.NotFoundError):
                action(response.id)
        with pytest.raises(openai.BadRequestError, match="no stored response"):
            respond(caller, "more", response)


def test_a_failure_raises_and_a_background_response_records_it(stack):
    script = stack.model.script(lambda _: Fail(400, "the GPU fell over"))
    for stream in (False, True):
        with pytest.raises(openai.APIError, match="the GPU fell over"):
            list(respond(stack.customer, f"Go {script}", stream=stream))

    failed = ended(stack.customer, respond(stack.customer, f"Go {script}", background=True).id)

    assert failed.status == "failed" and "the GPU fell over" in failed.error.message


def test_a_stream_that_fails_after_a_side_effect_gives_an_error_that_no_sdk_retries(stack):
    script = stack.model.script(Call("count-python"), Fail(400))
    body = {"model": MODEL, "input": f"Go {script}", "stream": True}

    lines = stack.customer.http.post("/v1/responses", json=body).text.splitlines()

    *_, error, failed = (json.loads(line[6:]) for line in lines if line.startswith("data: "))
    assert (error["error"]["type"], failed["type"]) == ("invalid_request_error", "response.failed")


def test_a_background_response_answers_at_once_and_can_be_cancelled(stack):
    script = stack.model.script(Stall())
    response = respond(stack.customer, f"Go {script}", background=True)
    eventually(lambda: script.requests, "the model call")

    assert (response.status, response.output) == ("queued", [])
    assert stack.customer.openai.responses.retrieve(response.id).status == "in_progress"
    assert [stack.customer.openai.responses.cancel(response.id).status for _ in "ab"] == ["cancelled"] * 2


def test_a_background_stream_resumes_after_any_event(stack):
    go_on, responses = threading.Event(), stack.customer.openai.responses
    script = stack.model.script(Reply("One two three four.", hold=go_on, pace=0.04))
    head = until_text(respond(stack.customer, f"Go {script}", background=True, stream=True))
    response_id = head[0].response.id
    go_on.set()

    events = head + list(
        responses.retrieve(response_id, stream=True, starting_after=head[-1].sequence_number)
    )

    assert (text_of(head), text_of(events)) == ("One", "One two three four.")
    assert [event.sequence_number for event in events] == list(range(len(events)))
    for after in range(len(events)):
        assert list(responses.retrieve(response_id, stream=True, starting_after=after)) == events[after + 1 :]
    with responses.stream(response_id=response_id, starting_after=head[-1].sequence_number) as helper:
        assert text_of(helper) == " two three four."


def test_a_background_response_survives_a_crash_and_its_stream_resumes(engine, new_stack, tmp_path):
    stack, label, release = new_stack(engine), unique(), tmp_path / "release"
    call = Call("sleep", label=label, until=str(release))
    script = stack.model.script(lambda request: "All done." if request.results else Reply("Working.", [call]))
    head = until_text(respond(stack.customer, f"Go {script}", background=True, stream=True))
    response_id, last = head[0].response.id, head[-1].sequence_number
    eventually(lambda: stack.runs(label), "the tool to start")

    stack.restart()
    release.touch()

    rest = list(stack.customer.openai.responses.retrieve(response_id, stream=True, starting_after=last))
    assert text_of(head + rest) == ended(stack.customer, response_id).output_text == "Working.\n\nAll done."
    assert rest[-1].type == "response.completed" and len(stack.runs(label)) == 1


def test_a_conversation_lists_its_items_and_the_model_follows_changes_to_them(stack):
    conversations, script = stack.customer.openai.conversations, stack.model.script()
    key = conversations.create(items=[user(f"My name is Ann. {script}")], metadata={"a": "b"}).id
    once = {"conversation": key, "extra_headers": {"Idempotency-Key": key}}
    assert respond(stack.customer, "one", **once) == respond(stack.customer, "one", **once)
    [note] = conversations.items.create(key, items=[user("A note.")]).data
    respond(stack.customer, "two", conversation=key)

    listed = [item.content[0].text for item in conversations.items.list(key, order="asc", limit=2)]
    assert listed[1:] == ["one", "echo: one", "A note.", "two", "echo: two"]
    assert spoken(script.requests[-1]) == listed[:-1]

    conversations.items.delete(note.id, conversation_id=key)
    respond(stack.customer, "three", conversation=key)
    assert spoken(script.requests[-1])[1:] == ["one", "echo: one", "two", "echo: two", "three"]
    assert conversations.items.list(key, limit=1).data[0].content[0].text == "echo: three"
    conversations.update(key, metadata={"c": "d"})
    assert conversations.retrieve(key).metadata == {"c": "d"}


def test_a_conversations_items_outlast_a_refused_request(stack):
    script = stack.model.script(Fail(400))
    key = stack.customer.openai.conversations.create(items=[user(f"My name is Ann. {script}")]).id
    with pytest.raises(openai.APIStatusError):
        respond(stack.customer, "one", conversation=key)

    respond(stack.customer, "two", conversation=key)

    assert spoken(script.requests[1]) == [f"My name is Ann. {script}", "one", "two"]


def test_a_conversation_is_its_owners_alone_and_is_erased_with_its_responses(stack):
    client = stack.customer.openai
    key = client.conversations.create().id
    response = respond(stack.customer, "hi", conversation=key)
    with pytest.raises(openai.NotFoundError):
        stack.other_customer.openai.conversations.items.list(key)
    with pytest.raises(openai.NotFoundError):
        respond(stack.other_customer, "hi", conversation=key)

    assert client.conversations.delete(key).deleted

    for path in (f"/v1/conversations/{key}", f"/v1/responses/{response.id}", f"/conversations/{key}"):
        assert stack.customer.http.get(path).status_code == 404


BAD = {
    "no input": ({"input": []}, "input"),
    "blank input": ({"input": " "}, "blank"),
    "an invented item": ({"input": [{"type": "banana"}]}, "input[0]"),
    "a file's URL": ({"input": [user([{"type": "input_file", "file_url": "http://a/b"}])]}, "file_id"),
    "one reference twice": ({"input": [{"id": "msg_a"}, user("hi"), {"id": "msg_a"}]}, "more than once"),
    "moderation": ({"moderation": {"model": "m", "policy": {"input": {"mode": "block"}}}}, "moderation"),
    "a tool of no type": ({"tools": [{"name": "f"}]}, "tools[0].type"),
    "a custom tool without a name": ({"tools": [{"type": "custom"}]}, "tools[0].name"),
    "an output without a call": (
        {"input": [{"type": "function_call_output", "call_id": "c", "output": ""}]},
        "call",
    ),
    "two pasts": ({"previous_response_id": "a", "conversation": "b"}, "not both"),
    "an id with a NUL": ({"previous_response_id": "resp_\0"}, "previous_response_id"),
    "an unstored background": ({"background": True, "store": False}, "store"),
}


@pytest.mark.parametrize(("fields", "cause"), BAD.values(), ids=BAD)
def test_a_bad_request_is_a_400_that_names_the_cause(stack, fields, cause):
    response = stack.customer.http.post("/v1/responses", json={"model": MODEL, "input": "hi", **fields})
    assert response.status_code == 400 and cause in response.json()["error"]["message"], response.text
