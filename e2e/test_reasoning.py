"""A model gets its reasoning back whatever happens in between, and clients get to read it."""

import json

import pydantic
import pytest
from openai.types.responses import Response, ResponseStreamEvent

from e2e.harness.browsing import Reader
from e2e.harness.catalog import count_tool
from e2e.harness.providers import running
from e2e.harness.replies import Call, Reply
from e2e.harness.users import MODEL
from e2e.harness.waiting import unique

NAMES = ("openai", "anthropic", "google", "bedrock", "gemini-chat", "openrouter", "deepseek")
THOUGHT = "First <b>this</b>.\n\nThen that."


@pytest.fixture(scope="module")
def stand_ins():
    with running(*NAMES) as found_and_env:
        yield found_and_env


def thinking(stack):
    counting = Reply(calls=[Call("count-python", label=unique())], reasoning="First <b>this</b>.")
    return stack.model.script(counting, Reply("Counted.", reasoning="Then that."))


def test_state_outlives_an_approval_a_kill_a_change_of_engine_and_a_summary(new_stack, engine, stand_ins):
    everyone, env = stand_ins
    manifests = [count_tool("signed", approval="always", approverRoles=["manager"])]
    manifests += [each for provider in everyone.values() for each in provider.manifests(tools=["signed"])]
    env = {**env, "AGENT_CONTEXT_MESSAGES": 24, "AGENT_SUMMARY_MODEL": "scripted"}
    stack, scripts = new_stack(engine, manifests=manifests, env=env), {}
    for name, provider in everyone.items():
        provider.server.refusals.clear()
        scripts[name] = provider.script(Call("signed", label=name), lambda _: "Noted.")
        provider.chat(stack.customer, f"Sign. {scripts[name]}", name)

    stack.kill()
    stack.change_engine("temporal" if engine == "langgraph" else "langgraph")

    for wait in stack.manager.get("/approvals")["data"]:
        decided = stack.manager.http.post(f"/approvals/{wait['id']}", json={"approve": True})
        assert stack.customer.wait(decided.json()["turn_id"])["result"] == "Noted."
    for name, provider in everyone.items():
        first, second = scripts[name].requests
        assert first.reasoning and second.returned == [first.reasoning], name
        assert len(stack.runs(name)) == 1 and provider.server.refusals == []

    stack.add(*[each for provider in everyone.values() for each in provider.manifests(f"{provider.name}-on")])
    for name, provider in everyone.items():
        session = unique()
        script = provider.script(lambda request: "Noted." if request.results else Call("count-python"))
        for _ in range(8):
            assert provider.chat(stack.customer, f"Count. {script}", session, model=f"{name}-on") == "Noted."
        after = next(at for at, each in enumerate(script.requests) if "A summary" in each.system)
        kept, summarised, following = (script.requests[at] for at in (after - 2, after, after + 1))
        assert script.requests[0].reasoning not in summarised.returned
        assert following.returned[-1] == summarised.reasoning
        # This Claude binds its reasoning to all that came before, so it refuses what a summary kept.
        assert (kept.reasoning in summarised.returned) == (name not in ("anthropic", "bedrock")), name


def test_each_providers_reasoning_is_shown_and_its_state_is_not(new_stack, engine, stand_ins):
    everyone, env = stand_ins
    stack = new_stack(engine, env=env, manifests=[m for each in everyone.values() for m in each.manifests()])
    for name in set(NAMES) - {"gemini-chat"}:
        script = everyone[name].script(Call("count-python"), "Counted.")

        [choice] = everyone[name].complete(stack.customer, f"Count. {script}").choices

        thoughts = "\n\n".join(request.reasoning for request in script.requests)
        assert choice.message.to_dict() == {
            "role": "assistant",
            "content": "Counted.",
            "refusal": None,
            "annotations": [],
            "reasoning_content": thoughts,
        }
    redacted = everyone["anthropic"].script(Reply(calls=[Call("count-python")], redacted=True), "Counted.")
    everyone["anthropic"].chat(stack.customer, f"Count. {redacted}")
    assert redacted.requests[1].returned == [redacted.requests[0].reasoning]


def test_a_chat_stream_has_it_before_the_text(stack):
    deltas = [
        chunk.choices[0].delta for chunk in stack.customer.complete(f"Go {thinking(stack)}", stream=True)
    ]

    pieces = [(getattr(delta, "reasoning_content", ""), delta.content or "") for delta in deltas]
    assert "".join(thought + text for thought, text in pieces) == f"{THOUGHT}Counted."
    assert "".join(text for _, text in pieces) == "Counted."


@pytest.mark.parametrize("background", [False, True])
def test_a_response_has_a_reasoning_item(stack, background):
    responses = stack.customer.openai.responses
    with responses.stream(model=MODEL, input=f"Go {thinking(stack)}", background=background) as stream:
        events, final = list(stream), stream.get_final_response()

    raw = [event.to_dict() for event in events if "reasoning" in event.type]
    pydantic.TypeAdapter(list[ResponseStreamEvent]).validate_python(raw)
    assert "".join(event.get("delta", "") for event in raw) == THOUGHT
    added = [event.item.id for event in events if event.type == "response.output_item.added"]
    assert added == [item.id for item in final.output] and final.output_text == "Counted."
    thought, message = Response.model_validate(stack.customer.get(f"/v1/responses/{final.id}")).output
    assert (thought.type, thought.summary[0].text) == ("reasoning", THOUGHT)

    later = stack.model.script("Fine.")
    for earlier in ([thought.to_dict(), message.to_dict()], [{"id": thought.id}, {"id": message.id}]):
        asked = [{"role": "user", "content": "Go"}, *earlier, {"role": "user", "content": f"On {later}"}]
        responses.create(model=MODEL, input=asked)
        assert [each["content"] for each in later.requests[-1].messages[2:3]] == ["Counted."]


def test_reasoning_that_follows_text_has_a_place_of_its_own_in_the_stream(stack):
    script = stack.model.script(Reply("Well.", [Call("count")]), Reply("Counted.", reasoning="Late."))
    with stack.customer.openai.responses.stream(model=MODEL, input=f"Go {script}") as stream:
        final = stream.get_final_response()

    assert [item.type for item in final.output] == ["message", "reasoning"]
    assert final.output_text == "Well.\n\nCounted."


def test_invoke_and_the_timeline_have_it_and_a_shared_page_does_not(stack):
    session = unique()
    turn = stack.customer.ask(f"Go {thinking(stack)}", session)
    events = stack.customer.http.get(f"/invoke/{turn['id']}/events").text

    assert (turn["result"], turn["reasoning"]) == ("Counted.", THOUGHT)
    assert f"event: reasoning\ndata: {json.dumps({'text': THOUGHT}, separators=(',', ':'))}" in events
    reader = Reader(stack.url)
    page = reader.sign_in(stack.customer.token, f"/c/{session}")
    places = [
        page.text.index(text) for text in ("First <b>this</b>.", "count-python", "Then that.", "Counted.")
    ]
    assert places == sorted(places)
    [link] = [each for each in reader.submit(page, "/share", seconds=60).values("value") if "http" in each]
    shared = Reader(stack.url).get(link).text
    assert "Counted." in shared and "Then that." not in shared
