"""Which server and model the settings and a manifest mean, and what is learned from a refusal."""

import json

import pytest
from aiohttp import web

from engines.loop.values import ToolSpec
from orchestrator.catalog.models import Model
from orchestrator.errors import SetupError
from orchestrator.model import endpoints
from orchestrator.model.building import build
from orchestrator.model.registry import NO_CAPS
from orchestrator.settings.model import ModelSettings


def settings(**given):
    return ModelSettings(_env_file=None, **given)


def manifest(**spec):
    return Model.model_validate({"name": "mine", "model": "m", **spec})


def chat_model(endpoint):
    return build(endpoint, 1000, NO_CAPS)[0].provider.chat


def refusing(upstream, refusal):
    """`refusal` gives the message of a 400, or nothing for a request that is answered."""
    answer = upstream.answer

    async def refuse(request):
        message = refusal(request, upstream.bodies[-1])
        return (
            web.json_response({"error": {"message": message}}, status=400)
            if message
            else await answer(request)
        )

    upstream.answer = refuse


@pytest.mark.parametrize("name", ["openai:gpt-4o", "anthropic:claude", "llama3:8b"])
async def test_a_gateway_gets_its_own_name_for_a_model(upstream, monkeypatch, name):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    monkeypatch.delenv("ANTHROPIC_BASE_URL", raising=False)
    refusing(upstream, lambda request, _: "No such route." if request.path.endswith("/responses") else None)
    model = await upstream.model(agent_model=name)

    assert [(await upstream.ask(model=model)).text for _ in range(2)] == ["Hello", "Hello"]
    assert [body["model"] for body in upstream.bodies] == ["gpt-4o"] * name.startswith("openai") + [name] * 2


async def test_openais_url_may_be_given_with_its_route(upstream):
    given = settings(openai_base_url="https://api.openai.com/v1/chat/completions/", openai_api_key="key")

    chat = chat_model(endpoints.from_settings(given, None, "AGENT_MODEL"))

    assert (chat.openai_api_base, chat.use_responses_api) == ("https://api.openai.com/v1", True)


async def test_a_manifests_key_for_openai_does_not_go_to_another_server(upstream, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "key")
    monkeypatch.setenv("OPENAI_BASE_URL", upstream.url)

    chat = chat_model(endpoints.from_manifest(settings(), manifest(provider="openai", apiKey="${MODEL_KEY}")))

    assert chat.root_async_client.base_url.host == "api.openai.com"


async def test_a_key_for_bedrock_needs_https(upstream, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "key")
    model = manifest(provider="bedrock", apiKey="${MODEL_KEY}", baseUrl=upstream.url)

    with pytest.raises(SetupError, match="only to an https URL"):
        chat_model(endpoints.from_manifest(settings(), model))


async def test_a_missing_extra_is_named_with_the_command_that_installs_it(upstream, monkeypatch):
    monkeypatch.setattr("orchestrator.catalog.models.find_spec", lambda _: None)

    with pytest.raises(SetupError, match=r"pip install '\.\[google\]'"):
        await upstream.model(agent_model="google:gemini", google_api_key="key")


async def test_a_refusal_that_quotes_one_request_takes_no_option_from_another(upstream):
    refusing(upstream, lambda _, body: f"Bad input: {json.dumps(body)}" if "seed" in body else None)
    model = await upstream.model()

    await upstream.ask(model=model, options={"seed": -1, "temperature": 0})
    await upstream.ask(model=model, options={"temperature": 0})

    assert upstream.bodies[-1]["temperature"] == 0


async def test_a_refused_schema_takes_no_option_that_it_happens_to_name(upstream):
    refusing(
        upstream, lambda _, body: "response_format" in body and "response_format: 'temperature' has no type"
    )

    await upstream.ask(options={"response_format": {"type": "json_object"}, "temperature": 0})

    assert upstream.bodies[-1]["temperature"] == 0


async def test_a_reply_that_is_not_the_json_asked_for_is_still_counted(upstream):
    usage = {"usage": {"prompt_tokens": 7, "completion_tokens": 3}}
    upstream.says(upstream.delta(content="Hello"), upstream.finish(), usage)

    failure = await upstream.failure(tools=(ToolSpec("look", "Looks.", {}),), agent_tool_calling="json")

    assert (failure.code, failure.billed.usage.input_tokens) == ("model_nonsense", 7)
