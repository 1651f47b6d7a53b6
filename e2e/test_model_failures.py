"""A model that fails is tried again, by one layer, and the user reads nothing twice."""

import json

import openai
import pytest

from e2e.harness.catalog import agent, count_tool, manifest
from e2e.harness.replies import Call, Fail, Refuse, Reply
from e2e.harness.waiting import unique


def streamed(user, text):
    return "".join(chunk.choices[0].delta.content or "" for chunk in user.complete(text, stream=True))


def test_a_model_call_gets_five_attempts(stack):
    recovers = stack.model.script(*[Fail(status) for status in (500, 429, 408, 409)], "At last.")
    never = stack.model.script(lambda _: Fail(503))

    assert stack.customer.chat(f"Go {recovers}") == "At last."
    assert "after 5 attempts" in stack.customer.ask(f"Go {never}")["error"]
    assert len(never.requests) == 5


@pytest.fixture(scope="module")
def booking(stack):
    """A tool that can be undone, and an agent that calls it in JSON."""
    server = {"provider": "openai-compatible", "baseUrl": stack.model.url, "toolCalling": "json"}
    stack.add(
        count_tool("reserve", compensatedBy="unreserve"),
        count_tool("reserve-later", compensatedBy="unreserve", approval="always"),
        count_tool("unreserve", allowedRoles=[], parameters={"type": "object"}),
        manifest("Model", "in-json", **server),
        agent("in-json", agentPrompt="Reserve.", modelRef="in-json", toolRefs=["reserve"]),
    )


@pytest.mark.parametrize("nothing", ["", " \n"])
def test_a_model_that_says_nothing_after_its_work_keeps_that_work(stack, booking, nothing):
    session, label = unique(), unique()
    script = stack.model.script(Call("reserve", label=label), nothing, "Bye.")

    assert stack.customer.ask(f"Go {script}", session)["status"] == "succeeded"

    assert (len(stack.runs(label)), stack.runs(tool="unreserve")) == (1, [])
    assert stack.customer.chat("Thanks.", session) == "Bye."


def test_it_may_say_nothing_after_an_approval_too(stack, booking):
    session, label = unique(), unique()
    script = stack.model.script(Call("reserve-later", label=label), lambda _: "")
    stack.customer.chat(f"Go {script}", session)

    assert stack.customer.ask("yes", session)["status"] == "succeeded"
    assert (len(stack.runs(label)), stack.runs(tool="unreserve")) == (1, [])


@pytest.mark.parametrize("nothing", ["", '{"answer": ""}'])
def test_it_may_say_nothing_in_json_too(stack, booking, nothing):
    label = unique()
    script = stack.model.script(
        json.dumps({"tool": "reserve", "arguments": {"label": label}}), lambda _: nothing
    )

    assert not stack.customer.complete(f"Go {script}", model="in-json").choices[0].message.content
    assert (len(stack.runs(label)), stack.runs(tool="unreserve")) == (1, [])


def test_saying_nothing_to_a_new_message_is_tried_again(stack):
    assert stack.customer.chat(f"Go {stack.model.script('', 'Hello.')}") == "Hello."


def test_retry_after_is_honoured(stack):
    script = stack.model.script(Fail(429, retry_after=1), "Now.")
    assert stack.customer.chat(f"Go {script}") == "Now."
    assert script.requests[1].at - script.requests[0].at >= 1


@pytest.mark.parametrize("reply", [Refuse(), Fail(400), Reply("", finish="content_filter")])
def test_a_refusal_is_not_retried_and_does_not_follow_the_conversation(stack, reply):
    session, script = unique(), stack.model.script(lambda _: reply)

    with pytest.raises(openai.APIStatusError):
        stack.customer.chat(f"Something bad {script}", session)

    assert stack.customer.chat("Something fine", session) == "echo: Something fine"
    assert len(script.requests) == 1


def test_a_retry_never_repeats_streamed_text(stack):
    same = stack.model.script(
        Reply("Looking.", [Call("count")]), Reply("Your order has", drop=True), "Your order has shipped."
    )
    other = stack.model.script(Reply("Your order has", drop=True), "Your order is late.")

    assert streamed(stack.customer, f"Go {same}") == "Looking.\n\nYour order has shipped."
    assert streamed(stack.customer, f"Go {other}") == "Your order has\n\nis late."


def test_a_context_that_the_model_finds_too_long_is_cut_down(stack):
    too_long = Fail(400, "maximum context length exceeded", code="context_length_exceeded")
    script = stack.model.script(
        Call("count", size=40_000), lambda r: too_long if len(r.text) > 15_000 else "It fits."
    )
    assert stack.customer.chat(f"Go {script}") == "It fits."


def test_a_tool_result_that_the_model_refuses_does_not_follow_the_conversation(stack):
    session, bad = unique(), unique()
    script = stack.model.script(
        Call("count", label=bad), lambda request: Refuse() if f"ran {bad}" in request.text else "Fine."
    )

    assert stack.customer.ask(f"Go {script}", session)["error"].startswith("content_refused")

    assert stack.customer.chat("Something else", session) == "Fine."
    assert "The call has ended." in script.requests[-1].text
