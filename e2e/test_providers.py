"""Each provider's rules, enforced by a stand-in that its real SDK talks to."""

import base64
import json
import shutil
from dataclasses import replace

import openai
import pytest

from e2e.harness import file_tools
from e2e.harness.catalog import count_tool, tool
from e2e.harness.providers import KINDS, running
from e2e.harness.replies import Call, Reply
from e2e.harness.waiting import unique

REASONING = ["openai", "azure", "anthropic", "anthropic-budget", "google", "bedrock"]
REASONING += ["gemini-chat", "openrouter", "deepseek", "kimi"]
CACHING = ["openai", "azure", "anthropic", "google", "bedrock", "deepseek", "kimi"]
AWKWARD = {
    "type": "object",
    "$defs": {"node": {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}}},
    "properties": {
        "label": {"type": "string", "pattern": "^x"},
        "list": {"type": "array"},
        "tree": {"$ref": "#/$defs/node"},
        "first name": {"type": ["string", "null"]},
        "anything": {"type": "object"},
        "level": {"enum": [1, 2, None]},
    },
    "oneOf": [{"required": ["label"]}, {"required": ["id"], "properties": {"id": {"const": 7}}}],
}
EVERY_OPTION = {
    "max_tokens": 4000,
    "temperature": 1.5,
    "top_p": 1,
    "seed": 7,
    "stop": "END",
    "presence_penalty": 0.5,
    "frequency_penalty": 0.5,
    "logit_bias": {"1": 1},
    "parallel_tool_calls": False,
    "reasoning_effort": "minimal",
    "verbosity": "low",
}
PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string"}},
    "required": ["name"],
    "additionalProperties": False,
}


def function(name, parameters=None):
    return {"type": "function", "function": {"name": name, "parameters": parameters or {"type": "object"}}}


def other_than(provider, everyone):
    """One that reasons, so that it has state which must stay its own."""
    return everyone["deepseek" if provider.name.startswith("openai") else "openai"]


@pytest.fixture(scope="module")
def stand_ins():
    with running(*KINDS) as found_and_env:
        yield found_and_env


@pytest.fixture(scope="module")
def everyone(stand_ins):
    return stand_ins[0]


@pytest.fixture(scope="module")
def stack(new_module_stack, engine, stand_ins):
    everyone, env = stand_ins
    manifests = [count_tool("awkward", command=None, python="ledger_tools:count", parameters=AWKWARD)]
    manifests.append(count_tool("gated", command=None, python="ledger_tools:count", approval="always"))
    manifests.append(count_tool("direct.reply", parameters=None, returnDirect=True))
    for each in everyone.values():
        manifests += each.manifests(tools=["count-python", "awkward", "gated", "direct.reply"])
        manifests += each.manifests(f"drawing-{each.name}", tools=["chart"])
        manifests += other_than(each, everyone).manifests(f"before-{each.name}", fallbacks=[each.name])
    manifests.append(tool("chart", python="file_tools:chart"))
    stack = new_module_stack(engine, manifests=manifests, env=env, start=False)
    shutil.copy(file_tools.__file__, stack.catalog.folder)
    return stack.start()


@pytest.fixture(params=KINDS)
def provider(request, everyone):
    everyone[request.param].server.refusals.clear()
    return everyone[request.param]


def test_two_rounds_of_tools_and_a_second_message_get_back_all_the_reasoning(stack, provider):
    label, session = unique(), unique()
    both = [Call("count-python", label=label), Call("count-python", label=label)]
    script = provider.script(
        Reply("Let me see.", both), Call("count-python", label=label), "Counted.", "Bye."
    )

    assert provider.chat(stack.customer, f"Count. {script}", session) == "Let me see.\n\nCounted."
    assert provider.chat(stack.customer, "Thanks.", session) == "Bye."

    assert len(stack.runs(label)) == 3
    assert script.requests[2].results == [f"count-python ran {label}"]
    # These two teach a rule by one refusal: no reasoning beside tools, and no `stream_options`.
    assert len(provider.server.refusals) <= (provider.name in ("openai-chat", "mistral")), (
        provider.server.refusals
    )
    if provider.name in REASONING:
        first, second, third, fourth = script.requests
        assert first.reasoning and second.returned == [first.reasoning]
        assert third.returned == fourth.returned[:2] == [first.reasoning, second.reasoning]


@pytest.mark.alternating
def test_an_edited_call_leaves_the_history_as_the_provider_signed_it(stack, provider):
    session, label = unique(), unique()
    script = provider.script(Call("gated", label="asked"), "Counted.")
    provider.chat(stack.customer, f"Count. {script}", session)
    [wait] = stack.customer.get(f"/conversations/{session}")["waits"]
    provider.server.refusals.clear()

    edit = {"approve": True, "arguments": {"label": label}}
    turn = stack.customer.wait(
        stack.customer.http.post(f"/approvals/{wait['id']}", json=edit).json()["turn_id"]
    )

    first, second = script.requests
    assert turn["result"].startswith("Counted.") and provider.server.refusals == []
    assert f'New values: {{"label": "{label}"}}' in second.results[0]
    assert provider.name not in REASONING or second.returned == [first.reasoning]


@pytest.mark.alternating
def test_every_option_of_a_client_is_translated_or_left_out(stack, provider):
    script = provider.script(Call("count-python", label=unique()), "Counted.", "Again.")

    assert provider.chat(stack.customer, f"Count. {script}", **EVERY_OPTION) == "Counted."
    assert "4000" in json.dumps(script.requests[0].body)
    provider.server.refusals.clear()
    options = {**EVERY_OPTION, "max_tokens": None, "max_completion_tokens": 3000}
    assert provider.chat(stack.customer, f"Count. {script}", **options) == "Again."
    assert "3000" in json.dumps(script.requests[2].body)
    assert provider.server.refusals == [], "what it refused once was sent again"


@pytest.mark.parametrize(
    "choice", ["none", "required", {"type": "function", "function": {"name": "mine"}}], ids=str
)
@pytest.mark.alternating
def test_a_choice_of_tool_is_taken(stack, provider, choice):
    script = provider.script("No tool." if choice == "none" else Call("mine"))

    reply = provider.complete(stack.customer, f"Go. {script}", tools=[function("mine")], tool_choice=choice)

    assert reply.choices[0].finish_reason == ("stop" if choice == "none" else "tool_calls")
    assert "none" not in script.requests[0].tools


@pytest.mark.alternating
def test_an_awkward_schema_is_fitted_and_the_gate_checks_the_original(stack, provider):
    label = unique("x")
    good = {"label": label, "list": [1, "a"], "first name": None, "anything": {"a": {"b": 1}}}
    script = provider.script([Call("awkward", **good), Call("awkward", label="wrong")], "Done.")

    assert provider.chat(stack.customer, f"Go. {script}", tools=[function("mine", AWKWARD)]) == "Done."

    assert [run["arguments"] for run in stack.runs(label)] == [good]
    assert "invalid_arguments" in script.requests[1].results[1] and not stack.runs("wrong")
    for name in ("awkward", "mine"):
        assert {"label", "list", "tree", "id"} <= script.requests[0].tools[name]["parameters"][
            "properties"
        ].keys()


@pytest.mark.alternating
def test_a_tools_name_may_start_with_a_digit(stack, provider):
    tools, session = [function("2fa"), function("_2fa")], unique()
    script = provider.script(lambda request: "In." if request.results else Call(list(request.tools)[-2]))

    reply = provider.complete(stack.customer, f"Go. {script}", session, tools=tools, tool_choice=tools[0])

    [call] = reply.choices[0].message.tool_calls
    result = {"role": "tool", "tool_call_id": call.id, "content": "123456"}
    assert call.function.name == "2fa"
    assert provider.chat(stack.customer, [result], session, tools=tools) == "In."


@pytest.mark.alternating
def test_a_garbled_call_or_a_foreign_history_fails_no_later_turn(stack, provider):
    session, script = (
        unique(),
        provider.script(Call("multi_tool_use.parallel <|x|>"), "Sorry.", "Fine.", "Read."),
    )
    call = {"id": "toolu:0/é" * 9, "type": "function", "function": {"name": "a b", "arguments": '{"cut'}}
    huge = {"id": "huge", "type": "function", "function": {"name": "a", "arguments": '{"n": 1e999}'}}
    history = [
        {"role": "assistant", "content": "Welcome."},
        {"role": "user", "content": "Hello."},
        {"role": "assistant", "content": "", "tool_calls": [call, huge]},
        {"role": "tool", "tool_call_id": call["id"], "content": ""},
        {"role": "tool", "tool_call_id": "huge", "content": "Too large."},
        {"role": "user", "content": f"Go on. {script}"},
    ]

    assert provider.chat(stack.customer, f"Go. {script}", session) == "Sorry."
    assert provider.chat(stack.customer, "And now?", session) == "Fine."
    assert provider.chat(stack.customer, history) == "Read."


@pytest.mark.alternating
def test_it_takes_over_in_the_middle_of_another_models_round(stack, provider, everyone):
    label, first = unique(), other_than(provider, everyone)
    script = provider.script("Counted.")
    begun = first.script(Call("count-python", label=label), first.server.out_of_quota())

    assert (
        first.chat(stack.customer, f"Count. {script} {begun}", model=f"before-{provider.name}") == "Counted."
    )
    assert len(stack.runs(label)) == 1 and script.requests[-1].results == [f"count-python ran {label}"]
    assert begun.requests[0].reasoning not in json.dumps(script.requests[-1].body)


@pytest.mark.alternating
def test_too_long_is_recognised_and_the_prompt_shrinks(stack, provider):
    old = [{"role": role, "content": "word " * 500} for role in ("user", "assistant") * 4]
    too_large = getattr(provider.server, "request_too_large", provider.server.too_long)
    script = provider.script(provider.server.too_long(), too_large(), "Shorter.")

    assert provider.chat(stack.customer, [*old, {"role": "user", "content": f"Go. {script}"}]) == "Shorter."
    sizes = [len(request.text) for request in script.requests]
    assert sizes[0] > sizes[1] > sizes[2]


@pytest.mark.alternating
def test_out_of_quota_is_not_retried(stack, provider):
    script = provider.script(lambda _: provider.server.out_of_quota())

    with pytest.raises(openai.APIStatusError, match="out of quota") as raised:
        provider.chat(stack.customer, f"Go. {script}")
    assert raised.value.code == "model_out_of_quota" and len(script.requests) == 1


@pytest.mark.alternating
def test_a_rate_limit_is_waited_for_and_an_overload_is_retried(stack, provider):
    limited = provider.server.rate_limited(0.3)
    script = provider.script(
        limited, provider.server.overloaded(), replace(limited, in_stream=True), "At last."
    )

    assert provider.chat(stack.customer, f"Go. {script}") == "At last."
    if provider.server.retry_hint(0.3):
        assert script.requests[1].at - script.requests[0].at >= 0.3


@pytest.mark.parametrize("finish", ["length", "context"])
@pytest.mark.alternating
def test_a_cut_reply_is_reported_as_cut_and_the_conversation_goes_on(stack, provider, finish):
    session, script = unique(), provider.script(Reply("Once upon", finish=finish), "A time.")

    [choice] = provider.complete(stack.customer, f"Tell. {script}", session).choices
    assert (choice.message.content, choice.finish_reason) == ("Once upon", "length")
    assert provider.chat(stack.customer, "Go on.", session) == "A time."


@pytest.mark.alternating
def test_a_reply_that_breaks_off_runs_no_call(stack, provider):
    label = unique()
    calls = [Call("count-python", label=label)]
    script = provider.script(
        Reply("Well", calls, drop=True), Reply("Well", calls, unfinished=True), "Well, no."
    )

    assert provider.chat(stack.customer, f"Count. {script}") == "Well, no."
    assert stack.runs(label) == []


@pytest.mark.parametrize("name", ["openai", "anthropic", "bedrock", "groq", "deepseek"])
def test_an_empty_object_before_the_arguments_is_no_call_of_its_own(stack, everyone, name):
    label, before = unique(), len(stack.runs())
    script = everyone[name].script(Call("count-python", "{}" + json.dumps({"label": label})), "Counted.")

    assert everyone[name].chat(stack.customer, f"Count. {script}") == "Counted."
    assert [run["arguments"] for run in stack.runs()[before:]] == [{"label": label}]


@pytest.mark.parametrize("name", ["openai", "anthropic", "google", "bedrock", "kimi", "mistral"])
def test_it_may_say_nothing_after_a_tool_and_the_conversation_goes_on(stack, everyone, name):
    session, script = unique(), everyone[name].script(Call("count-python", label=unique()), "", "Bye.")

    assert not everyone[name].chat(stack.customer, f"Count. {script}", session)
    assert everyone[name].chat(stack.customer, "Thanks.", session) == "Bye."
    assert len(script.requests) == 3


@pytest.mark.alternating
def test_usage_is_what_the_provider_counted_and_the_prefix_is_cached(stack, provider):
    script = provider.script(Call("count-python", label=unique()), "Counted.")

    usage = provider.complete(stack.customer, f"{'Count. ' * 1000} {script}").usage

    def total(name):
        return sum(request.usage[name] for request in script.requests)

    assert (usage.prompt_tokens, usage.completion_tokens) == (
        total("prompt_tokens"),
        total("completion_tokens"),
    )
    assert usage.prompt_tokens_details.cached_tokens == total("cached_tokens")
    assert usage.prompt_tokens_details.cache_write_tokens == total("cache_write_tokens")
    assert usage.completion_tokens_details.reasoning_tokens == total("reasoning_tokens")
    if provider.name in CACHING:
        first, second = script.requests
        assert second.usage["cached_tokens"] >= 0.9 * first.usage["prompt_tokens"]


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.alternating
def test_structured_output_works_beside_tools(stack, provider, strict):
    counting = Reply("Let me see.", [Call("count-python", label=unique())])
    script = provider.script(counting, '{"nom": "Ada"}', '{"name": "Ada"}')
    wanted = {"type": "json_schema", "json_schema": {"name": "person", "schema": PERSON, "strict": strict}}

    assert provider.chat(stack.customer, f"Who? {script}", response_format=wanted) == '{"name": "Ada"}'


@pytest.mark.parametrize("anything", [{}, True])
@pytest.mark.parametrize("name", ["anthropic", "google", "bedrock"])
def test_a_strict_schema_may_allow_any_value(stack, everyone, name, anything):
    script, schema = everyone[name].script('{"name": 7}'), {**PERSON, "properties": {"name": anything}}
    wanted = {"type": "json_schema", "json_schema": {"name": "person", "schema": schema, "strict": True}}

    assert everyone[name].chat(stack.customer, f"Who? {script}", response_format=wanted) == '{"name": 7}'


@pytest.mark.parametrize("name", REASONING)
def test_state_that_a_provider_no_longer_accepts_fails_no_turn(stack, everyone, name):
    provider, session = everyone[name], unique()
    script = provider.script(
        Call("count-python", label=unique()), "Counted.", Call("count-python", label=unique()), "Again."
    )
    provider.chat(stack.customer, f"Count. {script}", session)
    provider.server.rotate()

    assert provider.chat(stack.customer, "Again.", session) == "Again."
    assert script.requests[3].returned == [script.requests[2].reasoning]


def test_no_key_is_logged_or_stored(stack, everyone):
    stored = b"".join(path.read_bytes() for path in stack.data_dir.rglob("*") if path.is_file())

    assert b"Counted." in stored
    assert not [
        each.name for each in everyone.values() if each.server.key.encode() in stored + stack.logs().encode()
    ]


@pytest.mark.alternating
def test_a_document_and_a_tools_image_reach_the_model(stack, provider):
    script, session, model = (
        provider.script(Call("chart"), "Blue.", "Bye."),
        unique(),
        f"drawing-{provider.name}",
    )
    pdf, png = (base64.b64encode(each).decode() for each in (b"%PDF-1.7", file_tools.png()))
    parts = [{"type": "file", "file": {"filename": "Q3 report.v2.pdf", "file_data": pdf}}] * 2
    message = {"role": "user", "content": [{"type": "text", "text": f"Draw. {script}"}, *parts]}

    assert provider.chat(stack.customer, [message], session, model=model).startswith("Blue.")
    assert provider.chat(stack.customer, "Thanks.", session, model=model) == "Bye."

    # Google's SDK uses the alphabet of URLs.
    sent = [json.dumps(each.body).replace("_", "/").replace("-", "+") for each in script.requests]
    assert [(pdf in each, png in each) for each in sent] == [(True, False), (True, True), (True, True)]
    assert ("(No answer.)" in sent[1]) <= (provider.name in ("google", "mistral"))
    assert len(provider.server.refusals) <= (provider.name in ("openai-chat", "mistral"))


@pytest.mark.alternating
def test_a_conversation_goes_on_after_a_reply_that_a_tool_wrote(stack, provider):
    session = unique()
    script = provider.script(Call("direct_reply", input="a", tool_instance_key=None), "Bye.")

    assert provider.chat(stack.customer, f"Count. {script}", session) == "direct.reply ran a"
    assert provider.chat(stack.customer, "Thanks.", session) == "Bye."
    assert "tool_instance_key" in json.dumps(script.requests[0].tools["direct_reply"])
