"""With many tools, the model is offered those that fit, and can search for the rest."""

import itertools
import json

import pytest

from benchmarks.recall.samples import descriptions
from e2e.harness.catalog import agent, count_tool, manifest
from e2e.harness.replies import Call, Fail
from e2e.harness.waiting import unique


@pytest.fixture(scope="module", autouse=True)
def catalog(stack):
    tools = list(descriptions().items())[:120]
    roles = {name: ["manager" if name.startswith("payroll") else "visitor"] for name, _ in tools}
    path = stack.add(*(count_tool(name, description=text, allowedRoles=roles[name]) for name, text in tools))
    yield
    path.unlink()
    stack.await_catalog()


def test_the_model_finds_a_tool_by_searching_and_keeps_it(stack):
    label, session = unique(), unique()
    search = Call("search_tools", query="convert an amount by exchange rate; payslip")
    first = stack.model.script(search, Call("ledger-convert-currency", label=label), "Done.")
    second = stack.model.script("Noted.")

    stack.visitor.chat(f"Please track my order. {first}", session)
    stack.visitor.chat(f"Thanks. {second}", session)

    before, after, _ = first.requests
    assert {"orders-track", "search_tools"} <= before.tools.keys() and len(before.tools) <= 22
    assert "ledger-convert-currency" not in before.tools
    assert after.results[0].startswith("ledger-convert-currency: Convert an amount")
    assert "ledger-convert-currency" in after.tools and "payroll" not in str(after.body)
    assert len(stack.runs(label)) == 1
    assert {"ledger-convert-currency", "orders-track"} <= second.requests[0].tools.keys()


def test_a_caller_who_sees_little_of_it_is_offered_all_of_that(stack):
    script = stack.model.script("Hello.")

    stack.manager.chat(f"Hello {script}")

    offered = script.requests[0].tools
    assert len([name for name in offered if name.startswith("payroll")]) == 10
    assert "search_tools" not in offered


def test_the_prompt_only_grows_until_a_summary(stack, not_across_midnight):
    session, script = unique(), stack.model.script(lambda _: "Noted.")
    topics = [*list(descriptions().values())[:120:12], *["Thanks."] * 32]

    for topic in topics:
        stack.visitor.chat(f"{topic} {script}", session)

    summary = next(at for at, each in enumerate(script.requests) if each.system.startswith("Summarise"))
    before, after = script.requests[:summary], script.requests[summary + 1]
    for earlier, later in itertools.pairwise(before):
        for part in ("tools", "messages"):
            assert later.body[part][: len(earlier.body[part])] == earlier.body[part]
    assert len(before[0].tools) < len(before[-1].tools) > len(after.tools)


def test_a_list_that_has_grown_too_long_for_the_model_starts_again(stack):
    too_long = Fail(400, "Too long.", code="context_length_exceeded")
    session, script = (
        unique(),
        stack.model.script(lambda r: too_long if len(r.tools) > 30 else "Noted."),
    )

    for topic in list(descriptions().values())[:120:12]:
        assert stack.visitor.chat(f"{topic} {script}", session) == "Noted."

    assert max(len(request.tools) for request in script.requests) > 30


def test_our_tools_and_the_clients_are_never_more_than_128_and_the_rest_can_be_found(stack):
    tools = [
        {"type": "function", "function": {"name": f"mine{n}", "description": "Mine."}} for n in range(127)
    ]
    tools.append({"type": "function", "function": {"name": "last", "description": "Feeds the zebra."}})
    script = stack.model.script(Call("search_tools", query="zebra"), Call("last"))

    [choice] = stack.visitor.complete(f"Please track my order. {script}", tools=tools).choices

    first, second = script.requests
    assert len(first.tools) == len(second.tools) == 128 and "orders-track" in first.tools
    assert "last" not in first.tools and "last" in second.tools
    assert choice.message.tool_calls[0].function.name == "last"


def test_the_tools_take_at_most_a_quarter_of_a_small_context(stack):
    names = [name for name in list(descriptions())[:120] if not name.startswith("payroll")]
    small = manifest("Model", "small", provider="openai-compatible", model="small", contextTokens=4000)
    clerk = agent("clerk", agentPrompt="Help.", modelRef="small", toolRefs=names, allowedRoles=["visitor"])
    added, session, script = stack.add(small, clerk), unique(), stack.model.script(lambda _: "Noted.")

    for name in names[::12]:
        stack.visitor.chat(f"{descriptions()[name]} {script}", session, model="clerk")
    added.unlink()

    for request, name in zip(script.requests, names[::12], strict=True):
        assert name in request.tools and len(json.dumps(request.tools)) < 5000
    assert "left out" not in script.requests[-1].system
