"""The scripted model must behave as a real server does, or the other tests prove little."""

import httpx
import openai
import pytest

from e2e.harness.replies import Call, Fail, Reply, asking_for


@pytest.fixture
def completions(model):
    with openai.OpenAI(base_url=model.url, api_key="any", max_retries=0) as client:
        yield client.chat.completions


def saying(text):
    return {"model": "scripted", "messages": [{"role": "user", "content": text}]}


def test_the_sdk_assembles_calls_from_fragments(completions):
    request = saying(asking_for(Call("count", label="first"), Call("sleep", seconds=2)))
    with completions.stream(**request, stream_options={"include_usage": True}) as stream:
        completion = stream.get_final_completion()
    calls = [(c.function.name, c.function.arguments) for c in completion.choices[0].message.tool_calls]
    assert calls == [("count", '{"label": "first"}'), ("sleep", '{"seconds": 2}')]
    assert completion.usage.completion_tokens > 0


def test_a_script_answers_only_its_own_conversation(model, completions):
    script = model.script("one", Fail(429, retry_after=3))
    assert completions.create(**saying("hi")).choices[0].message.content == "echo: hi"
    assert completions.create(**saying(f"hi {script}")).choices[0].message.content == "one"
    with pytest.raises(openai.RateLimitError) as refused:
        completions.create(**saying(f"hi {script}"))
    assert refused.value.response.headers["Retry-After"] == "3"
    assert len(script.requests) == 2


CALL = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "count", "arguments": "{}"}}]}
RESULT = {"role": "tool", "tool_call_id": "a", "content": "done"}
USER = {"role": "user", "content": "hi"}


@pytest.mark.parametrize("messages", [[CALL], [RESULT], [CALL, USER, RESULT], [CALL, RESULT, RESULT]])
def test_unpaired_calls_and_results_are_refused(completions, messages):
    with pytest.raises(openai.BadRequestError):
        completions.create(model="scripted", messages=messages)


def test_a_dropped_stream_breaks_off(model):
    script = model.script(Reply("half an", drop=True))
    with pytest.raises(httpx.RemoteProtocolError):
        httpx.post(f"{model.url}/chat/completions", json={**saying(str(script)), "stream": True})
