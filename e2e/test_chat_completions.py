"""Chat completions beyond the plain turn: the client's tools and options, and agents as models."""

import json

import openai
import pydantic
import pytest

from e2e.harness.catalog import agent, count_tool, skill
from e2e.harness.messages import assistant, function, user
from e2e.harness.replies import Call, Reply, asking_for
from e2e.harness.users import MODEL
from e2e.harness.waiting import unique

TOOLS = [function()]
PIXEL = "data:image/png;base64,iVBORw0KGgo="


@pytest.fixture(scope="module")
def stack(stack):
    stack.add(
        count_tool("signed", approval="always"),
        skill("closed-book", allowCallerTools=False),
        agent("historian", agentPrompt="You know history.", toolRefs=["count", "signed"]),
        agent("auditor", agentPrompt="You audit.", allowedRoles=["manager"]),
    )
    return stack


def with_results(history, reply, *results):
    calls = zip(reply.tool_calls, results, strict=False)
    return [*history, reply, *({"role": "tool", "tool_call_id": c.id, "content": text} for c, text in calls)]


def test_two_calls_of_one_function_stream_apart_and_ours_stay_hidden(stack):
    label = unique()
    calls = [Call("weather", city="Oslo"), Call("count", label=label), Call("weather", city="São Paulo")]
    messages = [user(asking_for(*calls))]

    with stack.customer.openai.chat.completions.stream(model=MODEL, messages=messages, tools=TOOLS) as stream:
        chunks = [event.chunk for event in stream if event.type == "chunk"]
        [choice] = stream.get_final_completion().choices

    assert [call.index for chunk in chunks for call in chunk.choices[0].delta.tool_calls or ()] == [0, 1]
    first, second = choice.message.tool_calls
    assert first.id != second.id and choice.finish_reason == "tool_calls"
    assert [json.loads(c.function.arguments)["city"] for c in (first, second)] == ["Oslo", "São Paulo"]
    assert len(stack.runs(label)) == 1


@pytest.mark.parametrize("session", [False, True], ids=["stateless", "in a session"])
def test_results_continue_the_turn_beside_those_of_our_own_tools(stack, session):
    label, session = unique(), unique() if session else None
    history = [user(asking_for(Call("count", label=label), Call("weather", city="Oslo")))]
    reply = stack.customer.complete(history, session, tools=TOOLS).choices[0].message
    assert reply.content is None

    answer = stack.customer.chat(with_results(history, reply, "Sleet."), session, tools=TOOLS)

    assert answer == f"count ran {label}\nSleet."
    assert len(stack.runs(label)) == 1


def test_another_subjects_call_id_opens_nothing_of_theirs(stack):
    label = unique()
    history = [user(asking_for(Call("count", label=label), Call("weather", city="Oslo")))]
    reply = stack.customer.complete(history, tools=TOOLS).choices[0].message

    assert stack.other_customer.chat(with_results(history, reply, "Hail."), tools=TOOLS) == "Hail."
    assert stack.customer.chat(with_results(history, reply, "Sun."), tools=TOOLS).endswith(f"{label}\nSun.")


@pytest.mark.parametrize("ran", [True, False])
def test_a_message_after_a_call_tells_the_model_what_became_of_it(stack, ran):
    session, script = unique(), stack.model.script(Call("weather", city="Oslo"))
    history = [user(f"Weather? {script}")]
    reply = stack.customer.complete(history, session, tools=TOOLS).choices[0].message

    stack.customer.chat([*with_results(history, reply, *["Sleet."] * ran), user("And?")], session)

    *_, result, message = script.requests[-1].messages
    assert ("Sleet." if ran else "not_run") in result["content"] and message["content"] == "And?"
    assert stack.customer.get(f"/conversations/{session}")["waits"] == []


def test_a_missing_result_is_refused_and_the_calls_stay_open(stack):
    session, history = unique(), [user(asking_for(Call("weather", city="A"), Call("weather", city="B")))]
    reply = stack.customer.complete(history, session, tools=TOOLS).choices[0].message

    for session_id in (session, None):
        with pytest.raises(openai.BadRequestError, match=reply.tool_calls[1].id):
            stack.customer.chat(with_results(history, reply, "1"), session_id)

    assert stack.customer.chat(with_results(history, reply, "1", "2"), session) == "1\n2"


def test_required_holds_until_the_model_calls_a_tool_of_the_clients(stack):
    script = stack.model.script(Call("count-python"), Call("weather", city="Oslo"), "Sleet.")
    history = [user(f"Go {script}")]

    reply = stack.customer.complete(history, tools=TOOLS, tool_choice="required").choices[0].message
    stack.customer.chat(with_results(history, reply, "Sleet."), tools=TOOLS)

    assert [request.body.get("tool_choice") for request in script.requests] == ["required", "required", None]


def test_tool_choice_names_narrows_or_forbids(stack):
    named, script = {"type": "function", "function": {"name": "weather"}}, stack.model.script()
    allowed = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [named]}}

    for choice in (named, "none", allowed):
        stack.customer.chat(f"Go {script}", tools=[function(), function("tides")], tool_choice=choice)

    assert [request.body.get("tool_choice") for request in script.requests] == [named, "none", None]
    assert ["tides" in request.tools for request in script.requests] == [True, True, False]


def test_a_clients_tool_never_shadows_ours(stack):
    label = unique()
    answer = stack.customer.chat(asking_for(Call("count", label=label)), tools=[function("count")])
    assert answer == f"count ran {label}"


def test_a_skill_can_hide_the_clients_tools_and_a_sub_agent_never_has_them(stack):
    inner = stack.model.script("1066.")
    outer = stack.model.script(Call("historian", input=f"When? {inner}"), Call("closed-book"), "Done.")

    stack.customer.chat(f"Go {outer}", tools=TOOLS)

    assert ["weather" in request.tools for request in (*outer.requests, *inner.requests)] == [1, 1, 0, 0]


def test_a_turn_that_the_client_did_not_ask_for_is_not_offered_its_tools(stack):
    session, script = unique(), stack.model.script(Call("signed"), "Done.")
    stack.customer.chat(f"Go {script}", session, tools=TOOLS)
    [wait] = stack.customer.get(f"/conversations/{session}")["waits"]

    decided = stack.customer.http.post(f"/approvals/{wait['id']}", json={"approve": True})
    stack.customer.wait(decided.json()["turn_id"])

    assert ["weather" in request.tools for request in script.requests] == [True, False]


def test_sampling_parameters_reach_the_model_and_no_others_do(stack):
    script = stack.model.script(Reply("Once upon", finish="length"))
    options = {
        "temperature": 0,
        "top_p": 0.5,
        "max_tokens": 2,
        "stop": ["x"],
        "seed": 7,
        "presence_penalty": 1,
    }

    answer = stack.customer.complete(f"Go {script}", **options, user="ann", extra_body={"api_base": "x"})

    sent = script.requests[0].body
    options["max_completion_tokens"] = options.pop("max_tokens")  # The only name that this model takes.
    assert {name: sent[name] for name in options} == options and not {"user", "api_base"} & set(sent)
    assert answer.choices[0].finish_reason == "length"


def test_a_structured_reply_parses_even_when_a_reply_was_missed(stack):
    class Forecast(pydantic.BaseModel):
        degrees: int

    session = unique()
    [wait] = stack.customer.ask(asking_for(Call("signed")), session)["waits"]
    stack.customer.http.post(f"/approvals/{wait['id']}", json={"approve": False})
    script = stack.model.script('{"degrees": 4}')

    answer = stack.customer.openai.chat.completions.parse(
        model=MODEL,
        messages=[user(f"Go {script}")],
        response_format=Forecast,
        extra_headers={"X-Session-Id": session},
    )

    assert answer.choices[0].message.parsed == Forecast(degrees=4)
    assert script.requests[0].body["response_format"]["json_schema"]["schema"]["required"] == ["degrees"]
    assert stack.customer.chat("And?", session).startswith("While you were away")


def test_a_history_from_elsewhere_reaches_the_model_with_its_calls_and_images(stack):
    script = stack.model.script()
    call = {"id": "call_1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    history = [
        user([{"type": "text", "text": str(script)}, {"type": "image_url", "image_url": {"url": PIXEL}}]),
        assistant("") | {"tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": "A dot."},
    ]

    assert stack.customer.chat(history) == "A dot."
    assert script.requests[0].messages[1:] == history


def test_a_stateless_client_decides_one_of_two_approvals_by_its_id(stack):
    a, b = unique(), unique()
    history = [user(asking_for(Call("signed", label=a), Call("signed", label=b)))]
    history += [assistant(stack.customer.chat(history))]
    ids = {each["input"].get("label"): each["id"] for each in stack.customer.get("/approvals")["data"]}

    for label in (a, b):
        history += [user(f"approve {ids[label]}")]
        history += [assistant(stack.customer.chat(history))]

    assert [len(stack.runs(label)) for label in (a, b)] == [1, 1]


BAD = {
    "129 tools": ({"tools": [function(f"f{n}") for n in range(129)]}, "128"),
    "another type": ({"tools": [{"type": "custom", "custom": {"name": "f"}}]}, "tools[0].type"),
    "one name twice": ({"tools": TOOLS * 2}, '"weather"'),
    "a name with a space": ({"tools": [function("a b")]}, "tools[0].function.name"),
    "a name with a newline": ({"tools": [function("a\n")]}, "tools[0].function.name"),
    "a schema of a string": ({"tools": [function(parameters={"type": "string"})]}, "object"),
    "a choice not on offer": ({"tools": TOOLS, "tool_choice": function("count")}, "not in `tools`"),
    "a choice that we shadow": ({"tools": [function("count")], "tool_choice": function("count")}, "Rename"),
    "an invented choice": ({"tools": TOOLS, "tool_choice": ["any"]}, "tool_choice"),
    "required without tools": ({"tool_choice": "required"}, "tool_choice"),
    "two choices": ({"n": 2}, "n: this is not supported"),
    "logprobs": ({"logprobs": True}, "logprobs"),
    "too hot": ({"temperature": 3}, "temperature"),
    "a format without a schema": ({"response_format": {"type": "json_schema"}}, "json_schema"),
    "an invented part": ({"messages": [user([{"type": "smell", "smell": {}}])]}, "image_url"),
    "a result without a call": ({"messages": [{"role": "tool", "tool_call_id": "x"}]}, "no call"),
}


@pytest.mark.parametrize(("fields", "cause"), BAD.values(), ids=BAD)
def test_a_request_that_cannot_be_honoured_is_a_400_that_names_the_cause(stack, fields, cause):
    body = {"model": MODEL, "messages": [user("hi")], **fields}
    response = stack.customer.http.post("/v1/chat/completions", json=body)
    assert response.status_code == 400 and cause in response.json()["error"]["message"], response.text


def test_an_agent_is_a_model_only_for_those_who_may_use_it(stack):
    assert [model.id for model in stack.customer.openai.models.list()] == [MODEL, "historian"]
    assert stack.manager.openai.models.retrieve("auditor").id == "auditor"
    for name in ("auditor", "count"):
        with pytest.raises(openai.NotFoundError):
            stack.customer.chat("hi", model=name)


def test_an_agent_answers_with_its_own_prompt_and_tools_also_after_an_approval(stack):
    session, label = unique(), unique()
    script = stack.model.script(Call("sleep", label=label), Call("signed", label=label), "Signed.")

    stack.customer.chat(f"Go {script}", session, model="historian")

    assert stack.customer.chat("yes", session, model="historian") == "Signed."
    assert [run["tool"] for run in stack.runs(label)] == ["signed"]
    assert all("You know history." in each.system and "sleep" not in each.tools for each in script.requests)


def test_invoke_hands_over_a_call_and_takes_its_result(stack):
    turn = stack.customer.ask(asking_for(Call("weather", city="Oslo")), tools=TOOLS, tool_choice="required")

    [call] = turn["pendingToolCalls"]
    assert (call["name"], json.loads(call["arguments"])) == ("weather", {"city": "Oslo"})
    assert (turn["status"], turn["waits"][0]["kind"]) == ("succeeded", "client_tool")

    results = {"tool_results": {call["id"]: "Sleet."}}
    assert stack.other_customer.http.post("/invoke", json=results).status_code == 400
    assert stack.customer.ask("", **results)["result"] == "Sleet."
    assert stack.customer.http.post("/invoke", json=results).status_code == 400
    assert "pendingToolCalls" not in stack.customer.get(f"/invoke/{turn['id']}")


def nested(levels):
    return json.loads("[" * levels + "0" + "]" * levels)


def test_json_as_deep_as_the_limit_is_answered_and_deeper_is_refused(stack):
    def ask(levels):
        shape = {"type": "json_schema", "json_schema": {"schema": {"default": nested(levels - 4)}}}
        return stack.customer.chat(f"Go {stack.model.script('{}')}", response_format=shape, timeout=15)

    assert ask(100) == "{}"
    for levels in (101, 200):
        with pytest.raises(openai.BadRequestError, match="100 levels"):
            ask(levels)


def test_arguments_nested_too_deeply_to_be_stored_are_the_models_mistake(stack):
    calls = [Call(name, city=nested(198)) for name in ("weather", "count")]
    script = stack.model.script(calls, "Sorry.")

    assert stack.customer.chat(f"Go {script}", tools=TOOLS, timeout=15) == "Sorry."
    assert ["100 levels" in result for result in script.requests[1].results] == [True, True]


def test_an_image_in_instructions_is_refused_and_not_dropped(stack):
    image = {"type": "image_url", "image_url": {"url": PIXEL}}
    with pytest.raises(openai.BadRequestError, match="image_url"):
        stack.customer.chat([{"role": "developer", "content": [image]}, user("hi")])
