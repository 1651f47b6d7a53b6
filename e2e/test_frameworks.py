"""The Agents SDK and LangChain, with nothing set but the address and the token."""

import agents
import openai
import pydantic
import pytest
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

from e2e.harness.messages import spoken
from e2e.harness.replies import Call, asking_for
from e2e.harness.users import MODEL
from e2e.harness.waiting import unique

agents.set_tracing_disabled(True)


def weather(city: str) -> str:
    """Today's weather."""
    return f"Sleet in {city}."


class Forecast(pydantic.BaseModel):
    degrees: int


@pytest.fixture
async def client(stack):
    async with openai.AsyncOpenAI(base_url=f"{stack.url}/v1", api_key=stack.customer.token) as client:
        yield client


def forecaster(client, api=agents.OpenAIResponsesModel, **more):
    return agents.Agent("forecaster", model=api(MODEL, client), tools=[agents.function_tool(weather)], **more)


@pytest.mark.parametrize("api", [agents.OpenAIResponsesModel, agents.OpenAIChatCompletionsModel])
@pytest.mark.parametrize("streamed", [False, True])
async def test_an_agent_runs_its_tool_beside_ours(stack, client, api, streamed):
    label = unique()
    request = asking_for(Call("count-python", label=label), Call("weather", city="Oslo"))

    if streamed:
        result = agents.Runner.run_streamed(forecaster(client, api), request)
        assert [event async for event in result.stream_events()]
    else:
        result = await agents.Runner.run(forecaster(client, api), request)

    assert result.final_output == f"count-python ran {label}\nSleet in Oslo."


async def test_a_handoff_changes_the_instructions_and_the_output_type(stack, client):
    script = stack.model.script(Call("transfer_to_forecaster"), '{"degrees": 4}')
    expert = forecaster(client, instructions="Give degrees.", output_type=Forecast)
    desk = agents.Agent("desk", instructions="Pass it on.", model=expert.model, handoffs=[expert])

    result = await agents.Runner.run(desk, f"How cold? {script}")

    assert result.final_output == Forecast(degrees=4)
    assert ["Give degrees." in request.system for request in script.requests] == [False, True]


@pytest.mark.parametrize("memory", ["conversation_id", "session", "previous_response_id"])
async def test_an_agent_remembers_in_each_of_the_sdks_ways(stack, client, memory):
    script = stack.model.script(Call("weather", city="Oslo"), "Sleet.", "Still sleet.")
    kept = {
        "conversation_id": {"conversation_id": (await client.conversations.create()).id},
        "session": {"session": agents.OpenAIConversationsSession(openai_client=client)},
        "previous_response_id": {"auto_previous_response_id": True},
    }[memory]
    first = await agents.Runner.run(forecaster(client), f"Weather? {script}", **kept)
    if memory == "previous_response_id":
        kept = {"previous_response_id": first.last_response_id}

    second = await agents.Runner.run(forecaster(client), "And now?", **kept)

    assert second.final_output == "Still sleet."
    assert spoken(script.requests[-1]) == [f"Weather? {script}", "", "Sleet in Oslo.", "Sleet.", "And now?"]


async def test_a_session_pops_and_clears(client):
    session = agents.OpenAIConversationsSession(openai_client=client)
    await agents.Runner.run(forecaster(client), "hi", session=session)

    assert (await session.pop_item())["content"][0]["text"] == "echo: hi"
    assert len(await session.get_items()) == 1
    await session.clear_session()
    assert await session.get_items() == []


@pytest.fixture(params=[False, True], ids=["chat", "responses"])
def chat(stack, request):
    address = {"base_url": f"{stack.url}/v1", "api_key": stack.customer.token}
    return ChatOpenAI(model=MODEL, use_responses_api=request.param, stream_usage=True, **address)


def test_langchain_streams_a_call_and_sends_its_result(chat):
    label, own = unique(), tool(weather)
    messages = [HumanMessage(asking_for(Call("count-python", label=label), Call("weather", city="Oslo")))]
    first, *rest = chat.bind_tools([own]).stream(messages)
    reply = sum(rest, first)

    answer = chat.bind_tools([own]).invoke([*messages, reply, *map(own.invoke, reply.tool_calls)])

    assert answer.text == f"count-python ran {label}\nSleet in Oslo."
    assert reply.usage_metadata["total_tokens"] > 0


@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
def test_langchain_gets_structured_output(stack, chat, method):
    script = stack.model.script('{"degrees": 4}' if method == "json_schema" else Call("Forecast", degrees=4))
    assert chat.with_structured_output(Forecast, method=method).invoke(f"Go {script}") == Forecast(degrees=4)
