"""Chat completions, `/invoke` and `/conversations`, as a client sees them."""

import json
import threading

import httpx
import openai
import pytest

from e2e.harness.replies import Call, Reply, asking_for
from e2e.harness.users import MODEL
from e2e.harness.waiting import eventually, unique


def raw_stream(user, text, **options) -> list[dict]:
    """The chunks of a streamed completion, without the SDK's help."""
    body = {"model": MODEL, "stream": True, "messages": [{"role": "user", "content": text}], **options}
    response = user.http.post("/v1/chat/completions", json=body)
    assert response.headers["content-type"].startswith("text/event-stream")
    *chunks, last = [line[6:] for line in response.text.split("\n") if line.startswith("data: ")]
    assert last == "[DONE]"
    return [json.loads(chunk) for chunk in chunks]


def content(chunk) -> str:
    return chunk.choices[0].delta.content or ""


def test_health_and_readiness_need_no_token(stack):
    assert httpx.get(f"{stack.url}/healthz").status_code == 200
    eventually(lambda: httpx.get(f"{stack.url}/readyz").status_code == 200, "readiness")


@pytest.mark.parametrize("only", ["stroe", "store,stroe", ""])
def test_a_misspelt_readiness_check_does_not_pass(stack, only):
    answer = httpx.get(f"{stack.url}/readyz", params={"only": only})
    assert answer.status_code == 400 and "store" in answer.json()["error"]


def test_the_sdk_lists_our_model(stack):
    assert MODEL in [model.id for model in stack.customer.openai.models.list()]


def test_a_plain_reply_is_one_model_call(stack):
    script = stack.model.script("Hello there.")

    completion = stack.customer.complete(f"Hello {script}")

    [choice], [request] = completion.choices, script.requests
    assert (choice.message.role, choice.message.content) == ("assistant", "Hello there.")
    assert (choice.finish_reason, completion.model) == ("stop", MODEL)
    assert completion.usage.model_dump(include=set(request.usage)) == request.usage


def test_a_round_of_tools_is_two_model_calls_and_usage_is_their_sum(stack):
    label = unique()
    script = stack.model.script(Call("count", label=label), "Counted.")

    completion = stack.customer.complete(f"Please count. {script}")

    first, second = script.requests
    assert completion.choices[0].message.content == "Counted."
    assert not completion.choices[0].message.tool_calls
    assert second.results == [f"count ran {label}"]
    assert len(stack.runs(label)) == 1
    for figure in first.usage:
        assert getattr(completion.usage, figure) == first.usage[figure] + second.usage[figure]


def test_tokens_arrive_while_the_model_is_still_writing(stack):
    rest = threading.Event()
    script = stack.model.script(Call("count"), Reply("First and then the rest.", hold=rest))

    stream = stack.customer.complete(f"Go {script}", stream=True)
    first = next(filter(None, map(content, stream)))
    rest.set()

    assert first == "First"
    assert "".join(map(content, stream)) == " and then the rest."


def test_tools_that_we_ran_never_reach_the_client_as_calls(stack):
    messages = [{"role": "user", "content": asking_for(Call("count", label="a"))}]
    with stack.customer.openai.chat.completions.stream(model=MODEL, messages=messages) as stream:
        [choice] = stream.get_final_completion().choices
    assert (choice.message.content, choice.finish_reason) == ("count ran a", "stop")
    assert not choice.message.tool_calls


def test_a_stream_has_one_id_a_role_first_and_a_single_stop(stack):
    chunks = raw_stream(stack.customer, "hi")

    assert {(chunk["id"], chunk["object"]) for chunk in chunks} == {
        (chunks[0]["id"], "chat.completion.chunk")
    }
    choices = [chunk["choices"][0] for chunk in chunks]
    assert choices[0]["delta"]["role"] == "assistant"
    assert [choice["finish_reason"] for choice in choices] == [None] * (len(chunks) - 1) + ["stop"]
    assert "".join(choice["delta"].get("content") or "" for choice in choices) == "echo: hi"


def test_usage_comes_in_one_last_chunk_when_asked_for(stack):
    script = stack.model.script()

    *chunks, last = raw_stream(stack.customer, f"hi {script}", stream_options={"include_usage": True})

    assert all(chunk["choices"] for chunk in chunks)
    assert last["choices"] == []
    assert script.requests[0].usage.items() <= last["usage"].items()


def test_a_silent_tool_keeps_the_stream_alive(engine, new_stack, tmp_path):
    stack = new_stack(engine, env={"AGENT_KEEPALIVE_SECONDS": 0.2})
    label, release = unique(), tmp_path / "release"

    stream = stack.customer.complete(asking_for(Call("sleep", label=label, until=str(release))), stream=True)
    next(stream)
    eventually(lambda: stack.runs(label), "the tool to start")
    silence = [next(stream) for _ in range(8)]
    release.touch()

    assert [chunk.choices[0].delta.model_dump(exclude_none=True) for chunk in silence] == [{}] * 8
    assert "".join(map(content, stream)) == f"sleep ran {label}"


@pytest.mark.parametrize("stream", [False, True])
def test_text_survives_the_round_trip(stack, stream):
    text = 'naïve 日本語 🙂 "quoted" \\ \u2028 {{x}} %s\r\n\ndata: [DONE]\n\nend'
    if stream:
        assert "".join(map(content, stack.customer.complete(text, stream=True))) == f"echo: {text}"
    else:
        assert stack.customer.chat(text) == f"echo: {text}"


def test_the_model_sees_every_text_part(stack):
    first, second = unique(), unique()
    parts = [{"type": "text", "text": first}, {"type": "text", "text": second}]

    answer = stack.customer.chat([{"role": "user", "content": parts}])

    assert first in answer and second in answer


def test_an_image_reaches_the_model(stack):
    script = stack.model.script("A dot.")
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}

    stack.customer.chat([{"role": "user", "content": [{"type": "text", "text": f"See {script}"}, image]}])

    assert image in script.requests[0].messages[-1]["content"]


@pytest.mark.parametrize("role", ["system", "developer"])
def test_instructions_reach_the_model_as_a_system_message(stack, role):
    script = stack.model.script()
    stack.customer.chat([{"role": role, "content": "Be brief"}, {"role": "user", "content": f"hi {script}"}])
    assert "Be brief" in script.requests[0].system


def test_without_a_session_the_clients_history_is_the_conversation(stack):
    script = stack.model.script()
    history = [
        {"role": "user", "content": f"My order is 7. {script}"},
        {"role": "assistant", "content": "Noted."},
        {"role": "user", "content": "Which order?"},
    ]
    stack.customer.chat(history)
    assert script.requests[0].messages[1:] == history


def test_a_session_remembers_across_both_routes(stack):
    session, script = unique(), stack.model.script("One.", "Two.", "Three.")

    stack.customer.chat(f"first {script}", session)
    stack.customer.ask("second", session)
    stack.customer.chat(
        [{"role": "user", "content": "ignored"}, {"role": "user", "content": "third"}], session
    )

    said = [message["content"] for message in script.requests[-1].messages[1:]]
    assert said == [f"first {script}", "One.", "second", "Two.", "third"]


def test_invoke_accepts_at_once_and_its_record_ends_with_the_result(stack):
    answer = threading.Event()
    script = stack.model.script(Reply("All done.", hold=answer))

    response = stack.customer.http.post("/invoke", json={"request": f"Go {script}"})

    assert response.status_code == 202
    turn_id = response.json()["id"]
    assert response.json()["status"] == "pending"
    assert response.headers["Location"] == f"/invoke/{turn_id}"
    assert stack.customer.get(f"/invoke/{turn_id}")["status"] == "pending"
    answer.set()
    turn = stack.customer.wait(turn_id)
    assert {"id": turn_id, "status": "succeeded", "result": "All done.", "waits": []}.items() <= turn.items()


def test_a_conversation_lists_its_turns_oldest_first(stack, engine):
    session = unique()
    ids = [stack.customer.invoke(text, session) for text in ("one", "two", "three")]
    stack.customer.wait(ids[-1])

    conversation = stack.customer.get(f"/conversations/{session}")

    assert {"status": "open", "engine": engine, "waits": []}.items() <= conversation.items()
    assert conversation["deadline"]
    assert [turn["id"] for turn in conversation["turns"]] == ids
    assert [turn["result"] for turn in conversation["turns"]] == ["echo: one", "echo: two", "echo: three"]
    assert session in [entry["session_id"] for entry in stack.customer.get("/conversations")["data"]]


def test_another_subjects_ids_are_not_found(stack):
    session, other = unique(), stack.other_customer
    turn = stack.customer.ask("private", session)

    for method, path in [
        ("GET", f"/invoke/{turn['id']}"),
        ("GET", f"/invoke/{turn['id']}/events"),
        ("POST", f"/invoke/{turn['id']}/cancel"),
        ("GET", f"/conversations/{session}"),
        ("DELETE", f"/conversations/{session}"),
    ]:
        assert other.http.request(method, path).status_code == 404, (method, path)
    assert session not in other.http.get("/conversations").text
    assert len(stack.customer.get(f"/conversations/{session}")["turns"]) == 1


def test_two_subjects_with_one_session_id_never_meet(stack):
    session, secret, script = unique(), unique(), stack.model.script()

    stack.customer.chat(secret, session)
    stack.other_customer.chat(f"What was said? {script}", session)

    assert secret not in script.requests[0].text


def test_the_callers_token_never_reaches_the_model_or_the_log(stack):
    script = stack.model.script(Call("count"))
    stack.customer.chat(f"Go {script}")
    assert stack.customer.token not in f"{script.requests}{stack.logs()}"


def test_the_sdk_raises_its_own_error_for_an_unknown_model(stack):
    with pytest.raises(openai.NotFoundError) as refused:
        stack.customer.chat("hi", model="gpt-none")
    assert refused.value.code == "model_not_found"
    assert "gpt-none" in refused.value.message


def test_a_separate_worker_runs_the_turns_and_its_tokens_still_stream(new_stack):
    stack = new_stack("temporal", workers=1, nats=True)
    label, rest = unique(), threading.Event()
    script = stack.model.script(Call("count-python", label=label), Reply("First and last.", hold=rest))

    stream = stack.customer.complete(f"Go {script}", stream=True)
    first = next(filter(None, map(content, stream)))
    rest.set()

    assert first + "".join(map(content, stream)) == "First and last."
    assert [run["pid"] for run in stack.runs(label)] == [stack.workers[0].pid]


def test_a_separate_worker_answers_in_full_without_a_broker(new_stack):
    stack = new_stack("temporal", workers=1)
    stream = stack.customer.complete(asking_for(Call("count", label="a")), stream=True)
    assert "".join(map(content, stream)) == "count ran a"
