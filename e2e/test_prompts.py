"""An operator sees the prompt of each model call, and it is what the model's server received."""

import json
import sqlite3
from contextlib import closing

from e2e.harness.browsing import Reader
from e2e.harness.catalog import agent, count_tool, manifest, skill
from e2e.harness.replies import Call, Fail
from e2e.harness.waiting import unique
from e2e.test_open_webui import Chat

LOOKUP = {"type": "function", "function": {"name": "lookup", "description": "Finds it. " * 20}}
NOT_OPTIONS = ("model", "messages", "tools", "stream", "stream_options")


def turn_ids(user, session):
    return [turn["id"] for turn in user.get(f"/conversations/{session}")["turns"]]


def prompts_of(stack, turns):
    return [
        stack.operator.get(f"/turns/{turn}/prompts/{each['number']}")
        for turn in turns
        for each in stack.operator.get(f"/turns/{turn}/prompts")["data"]
    ]


def assert_exact(prompts, requests):
    assert len(prompts) == len(requests)
    for prompt, body in zip(prompts, (request.body for request in requests), strict=True):
        assert prompt["messages"] == body["messages"]
        assert prompt["tools"] == body.get("tools", [])
        assert prompt["provider_model"] == body["model"]
        assert prompt["options"] == {name: value for name, value in body.items() if name not in NOT_OPTIONS}


def a_long_life(stack):
    """A skill, a sub-agent, a late result, a retry, results that are cut, and a summary. Then all changes."""
    session, label, user = unique(), unique(), stack.customer
    entries = [
        skill(f"{label}-rules", markdown="Round down. " * 20),
        agent(f"{label}-clerk", agentPrompt="You file things. " * 20, toolRefs=["count-python"]),
        count_tool(f"{label}-pay", approval="always", command=None, python="ledger_tools:count"),
    ]
    path = stack.add(*entries)
    script = stack.model.script(
        [Call(f"{label}-rules", input="x"), Call(f"{label}-clerk", input="File it. MARK")],
        Call("count-python", label=label),
        "Filed.",
        Call(f"{label}-pay", label=label),
        Fail(500),
        "Paid.",
        [Call("count-python", size=49_000)] * 5,
        "That was long.",
        "They paid.",
        "Goodbye.",
    )
    script.replies[0][1].arguments = json.dumps({"input": f"File it. {script}"})
    instructions = {"role": "system", "content": "Answer in \x00 English. " * 20}
    user.chat([instructions, {"role": "user", "content": f"Pay. {script}"}], session, temperature=0.5)
    assert user.chat("approve", session) == "Paid."
    assert user.chat(f"Read a lot. {script}", session, tools=[LOOKUP], tool_choice="auto") == "That was long."
    assert user.chat(f"Bye. {script}", session) == "Goodbye."
    stack.catalog.write(path.stem, count_tool(f"{label}-pay", description="Changed."))
    stack.await_catalog()

    prompts = prompts_of(stack, turn_ids(user, session))
    assert_exact(prompts, script.requests)
    assert [(each["purpose"], each["agent"], each["error"]) for each in prompts] == [
        ("reply", None, None),
        *[("reply", f"{label}-clerk", None)] * 2,
        ("reply", None, None),
        ("reply", None, "model_unavailable"),
        *[("reply", None, None)] * 3,
        ("summary", None, None),
        ("reply", None, None),
    ]
    assert "[cut: " in script.requests[7].last and "They paid." in script.requests[9].system
    return session, prompts


def test_each_prompt_is_what_was_sent_then(stack):
    session, prompts = a_long_life(stack)

    def stored(key):
        with closing(sqlite3.connect(stack.data_dir / "orchestrator.sqlite")) as database:
            found = database.execute("SELECT body FROM prompt_parts WHERE conversation_id IS ?", [key])
            return "".join(body for (body,) in found)

    key, turn = prompts[0]["conversation_id"], turn_ids(stack.customer, session)[0]
    assert "English" in stored(key) and "Finds it" in stored(key)
    assert (
        "You file things" in stored(None) and "English" not in stored(None) and "Finds it" not in stored(None)
    )
    stack.customer.http.delete(f"/conversations/{session}").raise_for_status()
    assert not stored(key)
    assert stack.operator.http.get(f"/turns/{turn}/prompts/1").status_code == 404


def test_postgres_keeps_the_same(new_stack):
    stack = new_stack("langgraph", postgres=True)
    a_long_life(stack)
    test_a_prompt_outlasts_the_messages_that_an_edit_or_a_refusal_took_back(stack)
    test_a_stateless_chat_s_prompt_has_the_history_as_it_was_resent(stack)


def test_a_prompt_outlasts_the_messages_that_an_edit_or_a_refusal_took_back(stack):
    script = stack.model.script("One.", "Two.", "Other.", Fail(400), "Three.")
    chat = Chat(stack)
    chat.say(f"First. {script}")
    chat.say("Second.")
    chat.say("Instead.", keep=2)
    session = chat.id
    assert stack.customer.ask("Refused.", session)["status"] == "failed"
    stack.customer.chat("Third.", session)

    assert "Second." not in script.requests[-1].text and "Refused." not in script.requests[-1].text
    assert_exact(prompts_of(stack, turn_ids(stack.customer, session)), script.requests)


def test_a_stateless_chat_s_prompt_has_the_history_as_it_was_resent(stack):
    script = stack.model.script(Call("count-python"), "One.", "Two.", Call("count-python"), "Three.")
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    history = []
    for content in (f"First. {script}", [{"type": "text", "text": "Second."}, image], "Third."):
        history.append({"role": "user", "content": content})
        history.append({"role": "assistant", "content": stack.customer.chat(history)})
    turns = turn_ids(stack.customer, stack.customer.get("/conversations")["data"][0]["session_id"])

    assert len(turns) == 3
    prompts = prompts_of(stack, turns)
    for prompt in prompts[2:]:  # A file is its owner's, so a record only names it.
        parts = prompt["messages"][3]["content"]
        assert parts[1]["file"]["filename"] == "image-1.png"
        parts[1] = image
    assert_exact(prompts, script.requests)


def test_a_prompt_is_shown_as_it_was_fitted_to_its_model_and_without_a_key(stack):
    name, key = unique(), unique("key")
    options = {"temperature": 0.25, "metadata": {"key": key}}
    spec = {"provider": "openai-compatible", "model": "small", "baseUrl": stack.model.url}
    stack.add(
        manifest("Model", f"{name}-model", **spec, toolCalling="json", options=options),
        agent(name, agentPrompt="Count.", modelRef=f"{name}-model", toolRefs=["count-python"]),
    )
    script = stack.model.script('{"tool": "count-python", "arguments": {}}', '{"answer": "Counted."}')
    assert stack.customer.chat(f"Go. {script}", name, model=name) == "Counted."

    prompts = prompts_of(stack, turn_ids(stack.customer, name))
    assert key not in json.dumps(prompts) and {each["model"] for each in prompts} == {f"{name}-model"}
    for request in script.requests:
        assert request.body["metadata"] == {"key": key}
        request.body["metadata"] = {"key": "(not recorded)"}
    assert_exact(prompts, script.requests)


def test_only_an_operator_sees_a_prompt_and_each_look_is_audited(stack):
    turn = stack.customer.ask(f"<b>Hello</b> {unique()}", unique())["id"]
    [listed] = stack.operator.get(f"/turns/{turn}/prompts")["data"]
    path, key = f"/prompts/{turn}/1", listed["conversation_id"]

    for route in (f"/turns/{turn}/prompts", f"/turns/{turn}/prompts/1"):
        assert stack.customer.http.get(route).status_code == 403
    for route in (f"/turns/{turn}/prompts/0", f"/turns/{turn}/prompts/2", "/turns/%00/prompts"):
        assert stack.operator.http.get(route).status_code == 404
    owner, operator = Reader(stack.url), Reader(stack.url)
    assert owner.sign_in(stack.customer.token, path).status == 403
    assert path not in owner.get(f"/c/{stack.customer.get(f'/invoke/{turn}')['session_id']}").html
    assert f"/sessions{path}" in operator.sign_in(stack.operator.token, f"/all/{key}").values("href")
    assert not stack.operator.get("/audit", action="prompt", conversation_id=key)["data"]

    page = operator.get(path)
    stack.operator.get(f"/turns/{turn}/prompts/1")

    assert "<b>Hello</b>" in page.text and "Today is" in page.text and "count-python" in page.text
    entries = stack.operator.get("/audit", action="prompt", conversation_id=key)["data"]
    expected = ("viewed", "customer-1", "operator-1", turn, {"number": 1})
    assert [(e["outcome"], e["subject"], e["actor"], e["turn_id"], e["detail"]) for e in entries] == [
        expected
    ] * 2
