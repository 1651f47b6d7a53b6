"""The stand-ins must suit the real SDKs and refuse what real services do, or tests on them prove little."""

import os
from contextlib import ExitStack
from dataclasses import replace
from functools import cache

import pytest

from e2e import providers
from e2e.harness.model import ScriptedModel
from e2e.harness.replies import Call, Reply
from e2e.providers.claude_rules import BINDING_BETA
from e2e.providers.clients import ERRORS, SCHEMA, SYSTEM, ChatClient, connect

NATIVE = ["OpenAI", "Azure", "Anthropic", "Gemini", "Bedrock"]
SIGNED = [*NATIVE, "GeminiCompatible", "OpenRouter"]
HAIKU, SONNET, NOVA = "claude-haiku-4-5", "claude-sonnet-4-6", providers.Bedrock.NOVA
BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
STATE = ("reasoning", "thinking", "reasoningContent", "thought_signature", "extra_content")
STATE += ("reasoning_content", "reasoning_details")


@pytest.fixture(scope="module")
def start():
    """Gives a stand-in and a fresh conversation with it. `OpenAI chat` is OpenAI through chat completions."""
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name in list(os.environ):
            if name.lower().endswith("_proxy") or name.startswith(
                ("AWS_", "ANTHROPIC_", "OPENAI_", "AZURE_")
            ):
                patch.delenv(name)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")

        @cache
        def running(name):
            kind = ScriptedModel if name == "Scripted" else getattr(providers, name.split()[0])
            provider = stack.enter_context(kind(model="gpt-5.6-sol" if name == "OpenAI" else None))
            return provider, ChatClient(provider) if name.endswith("chat") else connect(provider)

        def conversation(name, *replies, model=None):
            provider, client = running(name)
            client.history, client.tools, client.model = [], {"count": SCHEMA}, model or provider.model
            script = provider.script(*replies)
            return provider, client.say(f"Go {script}"), script

        yield conversation


def failure(client, **options):
    with pytest.raises(ERRORS) as raised:
        client.send(**options)
    return f"{raised.value} {getattr(raised.value, 'body', '')}"


def refused(provider, client, words, **options):
    before = len(provider.refusals)
    assert words in failure(client, **options) and len(provider.refusals) == before + 1


def without_state(value):
    value = value.to_dict() if hasattr(value, "to_dict") else value
    if isinstance(value, dict):
        return {key: without_state(inner) for key, inner in value.items() if key not in STATE}
    if isinstance(value, list):
        return [each for each in map(without_state, value) if each and each.get("type") not in STATE]
    return value


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("name", [*providers.__all__, "OpenAI chat", "Scripted"])
def test_a_tool_round(start, name, stream):
    _, client, script = start(
        name, Reply("Let me see.", [Call("count", label="a"), Call("count")]), "All done."
    )
    asks = stream and type(client) is ChatClient and name != "Mistral"
    options = {"stream_options": {"include_usage": True}} if asks else {}

    assert client.send(stream, **options).text == "Let me see."
    seen = client.send(stream, **options)

    first, second = script.requests
    assert seen.text == "All done." and second.results == ["done", "done"] and second.system == SYSTEM
    assert [call["function"]["arguments"] for call in second.messages[2]["tool_calls"]] == [
        '{"label": "a"}',
        "{}",
    ]
    assert second.tools["count"]["parameters"] == SCHEMA
    assert bool(first.reasoning) == (name not in ("Mistral", "TGI", "OpenAI chat", "Scripted"))
    assert second.returned == ([first.reasoning] if first.reasoning else [])
    assert (seen.input_tokens, seen.output_tokens) == (
        second.usage["prompt_tokens"],
        second.usage["completion_tokens"],
    )


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("OpenAI", "without its required 'reasoning' item"),
        ("Gemini", "missing a thought_signature"),
        ("GeminiCompatible", "missing a thought_signature"),
        ("OpenRouter", "reasoning details to be preserved"),
        ("DeepSeek", "must be passed back"),
        ("Kimi", "reasoning_content is missing"),
    ],
)
def test_a_call_must_come_back_with_its_state(start, name, words):
    provider, client, script = start(name, Call("count"), "Kept.")
    client.send()
    kept, client.history = client.history, without_state(client.history)

    refused(provider, client, words)

    client.history = kept
    assert client.send().text == "Kept." and len(script.requests) == 2


@pytest.mark.parametrize("change", ["key", "model"])
@pytest.mark.parametrize("name", SIGNED)
def test_state_is_verified(start, name, change):
    provider, client, _ = start(name, Call("count"))
    client.send()
    if change == "key":
        provider.rotate()
    else:
        client.model += "-2"
    refused(provider, client, "could not be verified" if name in ("OpenAI", "Azure") else "signature")


@pytest.mark.parametrize("name", ["Anthropic", "Bedrock"])
def test_a_redacted_block_comes_back(start, name):
    _, client, script = start(name, Reply(calls=[Call("count")], reasoning="Hm.", redacted=True))
    client.send(stream=True)
    client.send()
    assert script.requests[1].returned == ["Hm."] and "redacted" in str(script.requests[1].body)


def test_a_manual_budget_wants_the_turns_thinking_back(start):
    provider, client, _ = start("Anthropic", Call("count"), model=HAIKU)
    client.send(**BUDGET)
    client.history = without_state(client.history)
    refused(provider, client, "must start with a thinking block", **BUDGET)


def test_thinking_is_bound_to_what_came_before_it(start):
    provider, client, script = start("Anthropic", *[Call("count")] * 3)
    for _ in range(3):
        client.send()
    whole = client.history

    refused(provider, client, "`system` prompt differs", system="Be long.")
    refused(provider, client, "`tools` list differs", tools=[])
    client.history = [*whole[:3], without_state(whole[3]), *whole[4:]]
    refused(provider, client, "that preceded this one")

    client.history = [*without_state(whole[:3]), *whole[3:]]
    client.send()
    assert script.requests[-1].returned == [request.reasoning for request in script.requests[1:3]]
    dropping = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    client.say("More.").send(system="Be long.", thinking=dropping, betas=BINDING_BETA)
    assert script.requests[-1].returned == []


def test_gemini_takes_its_placeholder_for_a_signature(start):
    _, client, script = start("Gemini", Call("count"))
    client.send()
    client.history[1]["parts"][0]["thought_signature"] = b"skip_thought_signature_validator"
    assert client.send().text == "done" and script.requests[1].returned == []


@pytest.mark.parametrize(
    ("name", "asking"),
    [
        ("OpenAI", {"reasoning": {"summary": "auto"}}),
        ("Anthropic", {"thinking": {"type": "adaptive", "display": "summarized"}}),
        ("Gemini", {"thinking_config": {"include_thoughts": True}}),
    ],
)
def test_reasoning_is_shown_only_when_asked_for(start, name, asking):
    _, client, _ = start(
        name, Reply("One.", reasoning="Hidden idea."), Reply("Two.", reasoning="Shown idea.")
    )
    client.send(stream=True)
    client.say("Again.").send(stream=True, **asking)
    assert "Shown idea." in str(client.history) and "Hidden idea." not in str(client.history)


@pytest.mark.parametrize(
    ("name", "model", "options", "words"),
    [
        ("Scripted", None, {"max_tokens": 5}, "Use 'max_completion_tokens'"),
        ("Scripted", None, {"reasoning_effort": "low"}, "use /v1/responses"),
        ("Scripted", None, {"top_k": 5}, "Unknown parameter"),
        ("Scripted", None, {"tools": None, "tool_choice": "none"}, "only allowed when 'tools'"),
        ("OpenAI chat", "gpt-5.6-sol", {}, "use /v1/responses"),
        ("OpenAI chat", "gpt-6.3-astra", {"reasoning_effort": "none"}, "does not support 'none'"),
        ("Azure chat", None, {}, "use /v1/responses"),
        ("OpenAI", None, {"temperature": 0}, "'temperature' is not supported"),
        ("OpenAI", None, {"seed": 1}, "Unknown parameter"),
        ("OpenAI", None, {"max_output_tokens": 2}, ">= 16"),
        ("OpenAI", None, {"text": {"format": {"type": "json_object"}}}, "the word 'json'"),
        (
            "OpenAI",
            None,
            {"text": {"format": {"type": "json_schema", "name": "a", "strict": True, "schema": SCHEMA}}},
            "'additionalProperties'",
        ),
        ("OpenAI", "gpt-4.1", {"reasoning": {"effort": "low"}}, "'reasoning.effort' is not supported"),
        ("OpenAI", "gpt-4.1", {"include": ["reasoning.encrypted_content"]}, "Encrypted content is not"),
        ("Anthropic", SONNET, {"seed": 1}, "Extra inputs"),
        ("Anthropic", SONNET, {"stop_sequences": "x"}, "valid list"),
        (
            "Anthropic",
            SONNET,
            {"tool_choice": {"type": "tool", "name": "none"}},
            "not found in provided tools",
        ),
        ("Anthropic", HAIKU, {**BUDGET, "max_tokens": 1000}, "must be greater than"),
        ("Anthropic", None, {"temperature": 0}, "`temperature` is deprecated"),
        ("Anthropic", None, {"tool_choice": {"type": "any"}}, "not supported for this model"),
        ("Bedrock", None, {"inferenceConfig": {"temperature": 0}}, "`temperature` is deprecated"),
        ("Bedrock", NOVA, {"additionalModelRequestFields": BUDGET}, "extraneous key [thinking]"),
        ("Gemini", None, {"presence_penalty": 1}, "Penalty is not enabled"),
        ("GeminiCompatible", None, {"seed": 1}, "Cannot find field"),
        ("DeepSeek", None, {"tool_choice": "required"}, "does not support this tool_choice"),
        ("Kimi", None, {"temperature": 0}, "only 1 is allowed"),
        ("Mistral", None, {"max_completion_tokens": 5}, "extra_forbidden"),
        ("Groq", None, {"verbosity": "low"}, "is unsupported"),
        ("TGI", None, {"top_p": 1}, "`top_p` must be"),
    ],
)
def test_options_are_refused(start, name, model, options, words):
    provider, client, script = start(name, model=model)
    refused(provider, client, words, **options)
    assert not script.requests


@pytest.mark.parametrize(
    ("name", "tools", "words"),
    [
        ("Scripted", {f"tool{index}": SCHEMA for index in range(129)}, "maximum length 128"),
        ("Scripted", {"a": SCHEMA | {"oneOf": [{"required": ["label"]}]}}, "at the top level"),
        ("OpenAI", {"a": SCHEMA | {"properties": {"b": {"type": "array"}}}}, "array schema missing items"),
        ("Anthropic", {"a": SCHEMA | {"properties": {"b[]": {}}}}, "Property keys should match"),
        ("Bedrock", {"a": SCHEMA | {"anyOf": [{}]}}, "at the top level"),
        ("Gemini", {"1st": SCHEMA}, "Invalid function name"),
    ],
)
def test_tools_are_refused(start, name, tools, words):
    provider, client, _ = start(name)
    client.tools = tools
    refused(provider, client, words)


@pytest.mark.parametrize("name", ["Scripted", "OpenAI", "Bedrock", "Mistral"])
def test_a_garbled_name_is_refused_in_history(start, name):
    provider, client, _ = start(name, Call("multi_tool_use.parallel"))
    client.send()
    refused(provider, client, "must be a-z" if name == "Mistral" else "pattern")


@pytest.mark.parametrize("name", [*SIGNED, "DeepSeek", "Mistral"])
def test_a_call_needs_its_result(start, name):
    provider, client, _ = start(name, Call("count"))
    client.send()
    client.history.pop()
    refused(
        provider,
        client.say("Never mind."),
        "ool" if name in ("OpenAI", "Azure", "Anthropic", "Bedrock", "DeepSeek") else "function",
    )


def test_the_view_shows_how_a_schema_was_narrowed(start):
    _, client, script = start("OpenAI")
    client.send(tools=[{"type": "function", "name": "count", "parameters": SCHEMA}])
    assert script.requests[0].tools["count"]["parameters"]["required"] == ["label"]

    provider, client, script = start("Gemini")
    client.tools = {
        "count": SCHEMA | {"properties": {"label": {"type": "string", "nullable": True, "max_length": 3}}}
    }
    client.send(schema_field="parameters")
    assert script.requests[0].tools["count"]["parameters"]["properties"] == {
        "label": {"type": ["string", "null"], "maxLength": 3}
    }
    client.tools = {"count": SCHEMA | {"properties": {"labels": {"type": "array"}}}}
    refused(provider, client, "items: missing field", schema_field="parameters")


@pytest.mark.parametrize("name", [name for name in providers.__all__ if name != "Ollama"])
def test_a_wrong_key_is_refused(start, name):
    provider, _, _ = start(name)
    refused(provider, connect(provider, "wrong").say("Hi"), "40" if name != "Bedrock" else "security token")


@pytest.mark.parametrize("name", providers.__all__)
def test_scripted_failures_reach_the_sdk(start, name):
    provider, client, script = start(name)
    failures = [provider.too_long(), provider.out_of_quota(), provider.overloaded(), provider.rate_limited(2)]
    # OpenAI's SDK does not know these two forms of an error for one, once a stream has begun.
    if name not in ("GeminiCompatible", "Mistral"):
        failures.append(replace(provider.overloaded(), in_stream=True))
    for fail in failures:
        script.replies.append(fail)
        assert fail.message[:20] in failure(client, stream=True)


@pytest.mark.parametrize(
    ("name", "finish", "expected"),
    [
        ("OpenAI", "length", "incomplete"),
        ("Gemini", "length", "MAX_TOKENS"),
        ("Anthropic", "context", "model_context_window_exceeded"),
        ("Bedrock", "length", "max_tokens"),
    ],
)
def test_a_cut_reply_says_so(start, name, finish, expected):
    _, client, _ = start(name, Reply("Once upon", finish=finish))
    assert client.send(stream=True).finish == expected


@pytest.mark.parametrize(
    ("name", "options"), [("OpenAI", {}), ("Anthropic", {"cache_control": {"type": "ephemeral"}})]
)
def test_only_an_unchanged_prefix_is_cached(start, name, options):
    _, client, script = start(name, lambda _: Reply("Yes.", reasoning=""))
    client.send(**options)
    client.say("And?").send(**options)
    client.tools = {"first": SCHEMA, **client.tools}
    client.say("And?").send(**options)
    assert [each.usage["cached_tokens"] for each in script.requests[1:]] == [
        script.requests[0].usage["prompt_tokens"],
        0,
    ]


def test_bedrock_caches_only_where_it_is_asked_to(start):
    _, client, script = start("Bedrock", model=NOVA)
    client.send()
    client.say("And?").history[-1]["content"].append({"cachePoint": {"type": "default"}})
    client.send()
    first, second = (request.usage for request in script.requests)
    assert first["cache_write_tokens"] == second["cached_tokens"] == 0 < second["cache_write_tokens"]


def test_ollama_cuts_a_long_prompt_and_says_nothing(start):
    _, client, script = start("Ollama", lambda _: "Yes.")
    client.send()
    assert client.say("word " * 9000).send().input_tokens == 4096
    assert [request.cut for request in script.requests] == [False, True]


def test_an_unverified_organization_gets_no_summaries():
    with providers.OpenAI(verified=False) as provider:
        refused(provider, connect(provider).say("Hi"), "must be verified", reasoning={"summary": "auto"})
