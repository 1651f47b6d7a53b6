"""With `response_format`, the reply is JSON that fits the client's schema, and nothing else."""

import openai
import pydantic
import pytest

from e2e.harness.catalog import agent, count_tool
from e2e.harness.replies import Call, Reply
from e2e.harness.users import MODEL
from e2e.harness.waiting import unique

GOOD = '{"order": "A-1", "amount": 5}'


class Refund(pydantic.BaseModel):
    order: str = pydantic.Field(pattern="^A-")
    amount: int


def wanting(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "refund", "schema": schema}}}


REFUND = wanting(Refund.model_json_schema())


@pytest.fixture(scope="module", autouse=True)
def tools(stack):
    stack.add(agent("json-helper", agentPrompt="Help."), count_tool("json-signed", approval="always"))


@pytest.mark.parametrize("answer", [GOOD, f"```json\n{GOOD}\n```", f"Here it is: {GOOD} Anything else?"])
def test_what_the_model_says_around_its_calls_and_its_json_is_left_out(stack, answer):
    def asked():
        helper = stack.model.script("In words.")
        calls = [Call("count"), Call("json-helper", input=f"Go {helper}")]
        return [{"role": "user", "content": f"Go {stack.model.script(Reply('Let me see.', calls), answer)}"}]

    client, expected = stack.customer.openai, Refund(order="A-1", amount=5)

    whole = client.chat.completions.parse(model=MODEL, messages=asked(), response_format=Refund)
    assert whole.choices[0].message.parsed == expected
    chunks = stack.customer.complete(asked(), stream=True, **REFUND)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == GOOD
    with client.responses.stream(model=MODEL, input=asked(), text_format=Refund) as stream:
        assert stream.get_final_response().output_parsed == expected


@pytest.mark.parametrize(
    ("wrong", "fault"),
    [("Sorry, no.", "not JSON"), ('{"order": "B-1", "amount": 5}', "order"), ('{"order": "A-1"}', "amount")],
)
def test_a_wrong_answer_gets_one_repair_which_the_conversation_does_not_keep(stack, wrong, fault):
    session, script = unique(), stack.model.script(wrong, GOOD, "Fine.")

    chunks = stack.customer.complete(f"Go {script}", session, stream=True, **REFUND)

    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == GOOD
    assert fault in script.requests[1].last and script.requests[1].body["tool_choice"] == "none"
    stack.customer.chat("Thanks.", session)
    assert [message["content"] for message in script.requests[2].messages[2:]] == [GOOD, "Thanks."]


@pytest.mark.parametrize("second", ["Still no.", "a call"])
def test_a_second_wrong_answer_fails_the_turn_and_no_tool_runs_again(stack, second):
    label, session = unique(), unique()
    again = Call("count", label=label) if second == "a call" else second
    script = stack.model.script(Call("count", label=label), "No.", again, "Fine.")

    with pytest.raises(openai.APIStatusError, match="does not fit `response_format`") as raised:
        stack.customer.chat(f"Go {script}", session, **REFUND)

    assert (raised.value.code, len(script.requests), len(stack.runs(label))) == ("invalid_output", 3, 1)
    assert stack.customer.chat("In words, then.", session) == "Fine."


def test_any_object_will_do_for_json_object_but_a_list_will_not(stack):
    script = stack.model.script("[1]", '{"a": [1]}')

    assert stack.customer.chat(f"Go {script}", response_format={"type": "json_object"}) == '{"a": [1]}'


def test_the_format_holds_across_an_approval(stack):
    session, script = (
        unique(),
        stack.model.script(Reply("First this.", [Call("json-signed")]), f"Done: {GOOD}"),
    )

    assert "json-signed" in stack.customer.chat(f"Go {script}", session, **REFUND)
    assert stack.customer.chat("yes", session, **REFUND) == GOOD


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "text"}, "not a valid JSON Schema"),
        ({"$ref": "#/$defs/missing"}, "does not hold"),
        ({"description": "x" * 200_000}, "larger than 200,000 bytes"),
    ],
    ids=["invalid", "dangling", "large"],
)
def test_a_broken_schema_is_refused_before_the_turn_begins(stack, schema, cause):
    script, text = (
        stack.model.script(GOOD),
        {"format": {"type": "json_schema", "name": "a", "schema": schema}},
    )

    with pytest.raises(openai.BadRequestError, match=cause):
        stack.customer.chat(f"Go {script}", **wanting(schema))
    with pytest.raises(openai.BadRequestError, match=cause):
        stack.customer.openai.responses.create(model=MODEL, input=f"Go {script}", text=text)
    assert script.requests == []
