"""Which model answers: by the settings, by an agent's `modelRef`, as a fallback, or for a summary."""

import json
import threading

import openai
import pytest

from e2e import providers
from e2e.harness.catalog import agent, manifest
from e2e.harness.providers import running
from e2e.harness.replies import Call, Fail
from e2e.harness.waiting import unique
from scripts.process import free_port

NO_SERVER = {"OPENAI_BASE_URL": None, "OPENAI_API_KEY": None}
AMBIENT = "a-key-of-the-environment"
IMAGE = "data:image/png;base64,AA=="
FACTORY = """
from langchain_openai import ChatOpenAI

def build():
    first, second = (ChatOpenAI(**each, stream_usage=True) for each in {!r})
    return first.with_fallbacks([second])
"""


@pytest.fixture(scope="module")
def stand_ins():
    with running("openai", "azure", "anthropic", "google", "bedrock", "deepseek", "kimi", "ollama") as found:
        yield found


@pytest.fixture(scope="module")
def everyone(stand_ins):
    return stand_ins[0]


@pytest.fixture(scope="module")
def stack(new_module_stack, engine, stand_ins):
    """`smart` is the default, and falls back on `spare`. A back-off would outlast the tests' patience."""
    everyone, env = stand_ins
    dead = f"http://127.0.0.1:{free_port()}/v1"
    manifests = [
        *everyone["anthropic"].manifests("smart", fallbacks=["spare"]),
        *everyone["deepseek"].manifests("spare", options={"max_tokens": 1234, "user_id": "ours"}),
        *everyone["kimi"].manifests("cheap"),
        *everyone["deepseek"].manifests("dead", baseUrl=dead, fallbacks=["keyless", "smart"]),
        *everyone["deepseek"].manifests("keyless", apiKey="${MODEL_UNSET}"),
        *everyone["ollama"].manifests("small", contextTokens=4096),
        *everyone["ollama"].manifests("unsized"),
        *everyone["google"].manifests(),
        *everyone["bedrock"].manifests(),
    ]
    for name in ("openai", "azure", "anthropic", "google", "bedrock", "deepseek"):
        manifests += everyone[name].manifests(f"bare-{name}", apiKey=None)
    usual = "OPENAI_API_KEY AZURE_OPENAI_API_KEY AZURE_OPENAI_AD_TOKEN ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN"
    usual += (
        " GOOGLE_API_KEY AWS_BEARER_TOKEN_BEDROCK AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN"
    )
    settings = {"AGENT_MODEL": "smart", "AGENT_SUMMARY_MODEL": "cheap", "AGENT_MODEL_BACKOFF_SECONDS": 600}
    settings |= dict.fromkeys(usual.split(), AMBIENT)
    settings |= dict.fromkeys(
        ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"), f"X-Gateway-Key: {AMBIENT}"
    )
    return new_module_stack(engine, manifests=manifests, env=env | settings)


@pytest.mark.parametrize("name", ["anthropic", "openai", "azure", "google", "bedrock"])
def test_the_providers_key_and_the_models_name_are_all_that_is_set(new_stack, engine, name):
    kinds = {"anthropic": providers.Anthropic, "openai": providers.OpenAI, "azure": providers.Azure}
    with (kinds | {"google": providers.Gemini, "bedrock": providers.Bedrock})[name]() as server:
        key, url = {
            "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
            "openai": ("OPENAI_API_KEY", "OPENAI_BASE_URL"),
            "azure": ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT"),
            "google": ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
            "bedrock": ("AWS_ACCESS_KEY_ID", "AWS_ENDPOINT_URL"),
        }[name]
        aws = {"AWS_SECRET_ACCESS_KEY": "any-secret", "AWS_REGION": "eu-west-1"} if name == "bedrock" else {}
        env = {**NO_SERVER, **aws, "AGENT_MODEL": f"{name}:{server.model}", key: server.key, url: server.url}
        script = server.script(Call("count-python"), "Counted.")

        turn = new_stack(engine, env=env).customer.ask(f"Count. {script}")

    assert (turn["result"], turn["model"]) == ("Counted.", f"{name}:{server.model}")
    assert server.refusals == [] and "chat/completions" not in script.requests[0].path


def test_an_agent_uses_its_own_model_and_the_turn_says_who_spent_what(stack, everyone):
    inner = everyone["deepseek"].script("Seven.")
    outer = everyone["anthropic"].script(Call("spare", input=f"Count. {inner}"), "It says seven.")

    turn = stack.customer.ask(f"Ask. {outer}")

    assert (turn["result"], turn["model"]) == ("It says seven.", "smart")
    assert [(each["model"], each.get("agent")) for each in turn["usage"]["models"]] == [
        ("smart", None),
        ("spare", "spare"),
    ]
    assert {"max_tokens": 1234, "user_id": "ours"}.items() <= inner.requests[0].body.items()
    assert "cannot see this conversation" in outer.requests[0].tools["spare"]["description"]


@pytest.mark.parametrize("failure", ["overloaded", "out_of_quota", "rate_limited"])
def test_a_fallback_answers_at_once_and_the_next_turn_tries_the_first_again(stack, everyone, failure):
    server, session = everyone["anthropic"].server, unique()
    fail = server.rate_limited(900) if failure == "rate_limited" else getattr(server, failure)()
    first, spare = server.script(fail, "Back."), everyone["deepseek"].script(Call("count-python"), "Counted.")

    turn = stack.customer.ask(f"Count. {first} {spare}", session)
    assert (turn["result"], turn["model"], len(first.requests)) == ("Counted.", "spare", 1)

    turn = stack.customer.ask("Again.", session)
    assert (turn["result"], turn["model"]) == ("Back.", "smart")
    assert spare.requests[0].reasoning not in json.dumps(first.requests[1].body)


def test_fallbacks_pass_over_a_dead_server_and_a_missing_key(stack, everyone):
    assert everyone["anthropic"].chat(stack.customer, "Hello", model="dead") == "echo: Hello"
    with pytest.raises(openai.APIStatusError, match="MODEL_UNSET is not set"):
        stack.customer.chat("Hello", model="keyless")


def test_a_request_that_is_refused_is_not_handed_to_a_fallback(stack, everyone):
    first, spare = everyone["anthropic"].script(Fail(400, "No.")), everyone["deepseek"].script("Yes.")

    assert "model_rejected" in stack.customer.ask(f"Go. {first} {spare}")["error"] and not spare.requests


def test_when_all_are_out_of_quota_the_turn_fails_without_waiting(stack, everyone):
    scripts = [
        everyone[name].script(everyone[name].server.out_of_quota()) for name in ("anthropic", "deepseek")
    ]

    session = unique()

    error = stack.customer.ask(" ".join(map(str, scripts)), session)["error"]

    assert "model_out_of_quota" in error and "the last of 2 models" in error
    stack.customer.ask("And now?", session)
    assert "And now?" in scripts[0].requests[1].text, "the first message was lost"


@pytest.mark.parametrize("writer", ["cheap", "smart"])
def test_summaries_and_titles_are_by_the_cheap_model_unless_it_is_broken(stack, everyone, writer):
    cheap = everyone["kimi"].script(lambda _: "By cheap." if writer == "cheap" else Fail(401, "Wrong key."))
    smart, session = everyone["anthropic"].script(lambda _: "By smart."), unique()

    for _ in range(2):
        assert stack.customer.chat(f"{cheap} {smart} {'word ' * 21_000}", session) == "By smart."

    assert f"By {writer}." in smart.requests[-1].system
    title = stack.customer.chat(f"Name it. {cheap} {smart}", extra_headers={"X-OpenWebUI-Task": "title"})
    assert title == f"By {writer}."


def test_the_context_size_keeps_a_prompt_from_being_cut_and_without_it_the_log_warns(stack, everyone):
    ollama, session = everyone["ollama"], unique()
    script = ollama.script(lambda request: "Noted." if request.results else Call("count-python", size=50_000))

    for _ in range(3):
        assert ollama.chat(stack.customer, f"{'Count. ' * 300} {script}", session, model="small") == "Noted."
    assert not any(request.cut for request in script.requests) and "may have cut" not in stack.logs()

    ollama.chat(stack.customer, f"Count. {script}", model="unsized")
    assert script.requests[-1].cut and "OLLAMA_CONTEXT_LENGTH" in stack.logs()


@pytest.mark.parametrize("name", ["openai", "azure", "anthropic", "google", "bedrock", "deepseek"])
def test_no_key_of_the_environment_goes_to_a_manifests_url(stack, everyone, name):
    word = unique()

    with pytest.raises(openai.APIStatusError, match="Check its apiKey"):
        stack.customer.chat(word, model=f"bare-{name}")

    [request] = everyone[name].server.requests_with(word)
    assert AMBIENT not in str([request.headers, request.query])


@pytest.mark.parametrize("name", ["google", "bedrock"])
def test_an_image_is_sent_but_never_fetched_by_us(stack, everyone, name):
    script, asked = everyone[name].script("Seen."), threading.Event()

    class Watched(providers.OpenAI):
        def add_routes(self, router):
            router.add_route("*", "/{path:.*}", lambda _: asked.set())

    with Watched() as elsewhere:
        images = [
            {"type": "image_url", "image_url": {"url": url}} for url in (IMAGE, f"{elsewhere.url}/a.png")
        ]
        message = {"role": "user", "content": [{"type": "text", "text": f"Look. {script}"}, *images]}
        assert everyone[name].chat(stack.customer, [message]) == "Seen."

    assert not asked.is_set() and "AA==" in json.dumps(script.requests[0].body)
    assert "attachment is left out" in script.requests[0].text


def test_an_edit_of_a_model_applies_without_a_restart(new_stack, engine, everyone, stand_ins):
    stack = new_stack(engine, env=stand_ins[1])
    for name in ("deepseek", "kimi"):
        stack.catalog.write("edited", *everyone[name].manifests("edited"))
        stack.await_catalog()
        script = everyone[name].script(name)
        assert stack.customer.chat(f"Who? {script}", model="edited") == name


def test_a_factory_may_give_a_model_with_fallbacks(new_stack, engine, everyone):
    first, second = everyone["deepseek"].server, everyone["kimi"].server
    stack = new_stack(engine, start=False, env={"AGENT_MODEL_FACTORY": "mine:build"})
    source = FACTORY.format(
        [{"model": s.model, "base_url": s.url, "api_key": s.key} for s in (first, second)]
    )
    for folder in (stack.folder, stack.catalog.folder):
        (folder / "mine.py").write_text(source)
    made = manifest("Model", "made", factory="mine:build"), agent("made", agentPrompt="Go.", modelRef="made")
    stack.catalog.write("made", *made)
    down, spare = first.script(lambda _: first.overloaded()), second.script(lambda _: "Here.")

    turn = stack.start().customer.ask(f"Go. {down} {spare}")

    assert (turn["result"], turn["model"], len(down.requests)) == ("Here.", second.model, 1)
    assert stack.customer.chat(f"Go. {down} {spare}", model="made") == "Here."
