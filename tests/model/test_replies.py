import asyncio
import json
from dataclasses import replace

import pytest
from langchain_core.messages import HumanMessage

from engines.loop.values import Call, Message, ModelError, Prompt, Reply, ToolSpec, Usage
from orchestrator.errors import SetupError
from orchestrator.model.endpoints import Endpoint
from orchestrator.model.providers.compatible import chat_completions
from orchestrator.model.providers.compatible.server import ModelServer

LOOK = ToolSpec("look-up", "Look up.", {"type": "object", "properties": {"id": {"type": "string"}}})
USAGE = {"prompt_tokens": 7, "completion_tokens": 2, "total_tokens": 9}
A, B = '{"id":"a"}', '{"id":"b"}'


def fragment(index=None, id=None, name=None, arguments=None):
    return {"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


async def test_text_is_passed_on_before_the_reply_ends(upstream, client):
    async def until_heard(*_):
        while not upstream.pieces:
            await asyncio.sleep(0.005)

    closing = [upstream.finish("length"), {"choices": [], "usage": USAGE}]
    upstream.says(upstream.delta(content="Hel"), until_heard, upstream.delta(content="lo"), *closing)
    assert await upstream.ask(**client) == Reply("Hello", (), Usage(7, 2), truncated=True, model="m")
    assert upstream.bodies[0]["stream_options"] == {"include_usage": True}
    assert upstream.requests[0].headers["Authorization"] == f"Bearer {upstream.key}"


@pytest.mark.parametrize(
    "choice", ["auto", "none", "required", {"type": "function", "function": {"name": "look-up"}}]
)
async def test_messages_images_tools_and_options_reach_the_server(upstream, client, choice):
    parts = [
        {"type": "text", "text": "é"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}},
    ]
    options = {"temperature": 0.5, "stop": ["x"], "tool_choice": choice, "parallel_tool_calls": False}
    await upstream.ask(
        Message("system", "Be brief."),
        Message("user", parts),
        Message("assistant", calls=(Call("c1", "look-up", '{"id": '),)),
        Message("tool", "Error", call_id="c1"),
        tools=(LOOK,),
        options=options,
        **client,
    )
    (body,) = upstream.bodies
    assert options.items() <= body.items()
    assert body["tools"][0]["function"]["parameters"] == LOOK.parameters
    system, user, assistant, tool = body["messages"]
    assert (system["role"], user["content"], tool["tool_call_id"]) == ("system", parts, "c1")
    assert json.loads(assistant["tool_calls"][0]["function"]["arguments"]) == {"unparsed": '{"id": '}


async def test_options_about_tools_are_dropped_when_there_are_none(upstream):
    await upstream.ask(options={"tool_choice": "none", "parallel_tool_calls": True})
    assert set(upstream.bodies[0]) == {"model", "messages", "stream", "stream_options"}


async def test_calls_are_joined_and_bad_arguments_stay_raw(upstream, client):
    parts = [fragment(0, "x", "f", '{"id"'), fragment(1, "y", "g", "{oops"), fragment(0, arguments=':"a"}')]
    upstream.says(*(upstream.delta(tool_calls=[part]) for part in parts), upstream.finish("tool_calls"))
    assert (await upstream.ask(**client)).calls == (Call("x", "f", A), Call("y", "g", "{oops"))


TWO = [("f", A), ("f", B)]
QUIRKS = {
    "no ids": ([(0, None, "f", A), (1, None, "f", B)], TWO),
    "one id": ([(0, "x", "f", A), (1, "x", "f", B)], TWO),
    "one index": ([(0, "x", "f", A), (0, "y", "f", ""), (0, None, None, B)], TWO),
    "no index": ([(None, "x", "f", A[:3]), (None, "y", "f", B), (None, "x", None, A[3:])], TWO),
    "neither": ([(None, None, "f", A[:3]), (None, None, None, A[3:]), (None, None, "f", B)], TWO),
    "neither, two names": ([(None, None, "f", A), (None, None, "g", B)], [("f", A), ("g", B)]),
    "equal calls": ([(0, "x", "f", A), (1, "y", "f", A)], [("f", A), ("f", A)]),
    "head repeated": ([(0, "x", "f", A[:3]), (0, "x", "f", A[3:]), (0, "x", "f", "")], [("f", A)]),
    "whole repeated": ([(0, "x", "f", A[:3]), (0, None, None, A[3:]), (0, "x", "f", A)], [("f", A)]),
    "{} first": ([(0, "x", "f", "{}"), (0, None, None, A)], [("f", A)]),
    "{} first, head repeated": ([(0, "x", "f", "{}"), (0, "x", "f", A)], [("f", A)]),
    "{} first, no ids": ([(0, None, "f", "{}"), (0, None, "f", A)], [("f", A)]),
    "{} last": ([(0, "x", "f", A), (0, None, None, "{}")], [("f", A)]),
    "grown": ([(0, "x", "f", A), (0, "x", "f", '{"id":"a","n":1}')], [("f", '{"id":"a","n":1}')]),
    "two versions": ([(0, "x", "f", A), (0, "x", "f", B)], [("f", A + B)]),
    "one index, by id": ([(0, "x", "f", ""), (0, "y", "f", ""), (0, "x", None, A), (0, "y", None, B)], TWO),
    "split id": ([(0, "ca", "f", ""), (0, "ll", None, A)], [("f", A)]),
    "split name": ([(0, "x", "lo", ""), (0, None, "ok", ""), (0, None, None, A)], [("look", A)]),
    "index counts fragments": (
        [(0, "x", "f", ""), (1, None, None, A[:3]), (2, None, None, A[3:])],
        [("f", A)],
    ),
    "late name": ([(0, "x", "f", A), (1, "y", None, None), (1, None, "f", B)], TWO),
    "no arguments": ([(0, "x", "f", None)], [("f", "{}")]),
    "object arguments": ([(0, "x", "f", {"id": "a"})], [("f", A)]),
    "id of an earlier call": ([(0, "earlier", "f", A)], [("f", A)]),
}


@pytest.mark.parametrize(("parts", "expected"), QUIRKS.values(), ids=QUIRKS)
async def test_servers_quirks_in_ids_and_indexes_are_tolerated(upstream, parts, expected):
    upstream.says(*(upstream.delta(tool_calls=[fragment(*part)]) for part in parts), upstream.finish())
    reply = await upstream.ask(Message("assistant", calls=(Call("earlier", "f", A),)))
    assert [(call.name, call.arguments) for call in reply.calls] == expected
    assert len({call.id for call in reply.calls} - {"", "earlier"}) == len(expected)


async def test_a_plain_json_answer_is_accepted(upstream):
    message = {"content": "Hi", "tool_calls": [fragment(0, "x", "f", A), fragment(0, "y", "f", B)]}
    upstream.responds({"choices": [{"message": message}], "usage": USAGE})
    reply = await upstream.ask()
    assert (reply.text, reply.calls, reply.usage) == (
        "Hi",
        (Call("x", "f", A), Call("y", "f", B)),
        Usage(7, 2),
    )


async def test_a_stream_may_be_split_at_any_byte(upstream):
    stream = ': ping\r\n\r\nevent: x\r\ndata:{"choices":[{"delta":{"content":"é😀"}}]}\r\n\r\ndata: [DONE]'

    async def trickle(_, response):
        for byte in stream.encode():
            await response.write(bytes([byte]))
            await asyncio.sleep(0.001)

    upstream.says(trickle, done=False)
    assert (await upstream.ask()).text == "é😀"


async def test_a_server_that_stays_on_the_line_after_done_does_not_hold_the_reply(upstream):
    upstream.says(upstream.delta(content="Hi"), b"data: [DONE]\n\n", lambda *_: asyncio.sleep(600))
    assert (await upstream.ask()).text == "Hi"


async def test_running_totals_of_usage_are_not_added_up(upstream):
    upstream.says({**upstream.delta(content="a"), "usage": USAGE}, {**upstream.finish(), "usage": USAGE})
    assert (await upstream.ask()).usage == Usage(7, 2)


async def test_schemas_are_converted_once_until_they_change_and_the_connection_is_reused(
    upstream, monkeypatch
):
    converted = []
    monkeypatch.setattr(chat_completions, "convert_to_openai_tool", lambda tool: converted.append(1) or tool)
    model = await upstream.model()
    for tool in (LOOK, replace(LOOK), replace(LOOK, description="New.")):
        await upstream.ask(tools=(tool,), model=model)
    assert (len(converted), upstream.bodies[2]["tools"][0]["function"]["description"]) == (2, "New.")
    assert len({request.protocol for request in upstream.requests}) == 1


async def test_hundreds_of_streams_are_open_at_once(upstream):
    all_in = asyncio.Barrier(300)  # Three times aiohttp's default limit, and within any limit on open files.
    upstream.says(lambda *_: all_in.wait(), upstream.delta(content="Hi"))
    model, prompt = await upstream.model(), Prompt((Message("user", "Hi"),))
    replies = await asyncio.gather(*(model.reply(prompt, len) for _ in range(300)))
    assert {reply.text for reply in replies} == {"Hi"}


async def test_cancelling_a_call_hangs_up(upstream):
    waiting, hung_up = asyncio.Event(), asyncio.Event()

    async def stall(*_):
        waiting.set()
        try:
            await asyncio.sleep(600)
        finally:
            hung_up.set()

    upstream.says(stall)
    task = asyncio.create_task(upstream.ask())
    await waiting.wait()
    task.cancel()
    await hung_up.wait()
    assert task.cancelled()


async def test_without_a_name_the_first_listed_model_is_asked_for_lazily_and_once(upstream):
    model = await upstream.model(agent_model=None, openai_base_url=f"{upstream.url}/?api-version=1")
    assert upstream.requests == []
    await upstream.ask(model=model)
    await upstream.ask(model=model)
    paths = ["/v1/models?api-version=1", *["/v1/chat/completions?api-version=1"] * 2]
    assert ([r.path_qs for r in upstream.requests], upstream.bodies[1]["model"]) == (paths, "first")


async def test_a_proxy_in_the_environment_is_used_unless_the_host_is_exempt(upstream, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://user:pass@{upstream.address}")
    await upstream.ask()
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    await upstream.ask()
    assert [r.headers.get("Proxy-Authorization") for r in upstream.requests] == ["Basic dXNlcjpwYXNz", None]


async def test_our_client_is_a_whole_langchain_model(upstream):
    server = ModelServer(Endpoint("", None, base_url=upstream.url), 1000)
    upstream.says(upstream.delta(content="Hi", tool_calls=[fragment(0, "x", "f", A)]))
    message = await chat_completions.ChatCompletions(server=server).ainvoke([HumanMessage("Hello")])
    await server.close()
    assert (message.content, message.tool_calls[0]["args"]) == ("Hi", {"id": "a"})


async def test_a_langchain_model_that_cannot_stream_works(upstream, factory):
    settings = factory(
        "from langchain_core.language_models import FakeMessagesListChatModel\n"
        "from langchain_core.messages import AIMessage\n"
        "calls = [{'id': 'x', 'name': 'f', 'args': {}}]\n"
        "said = AIMessage([{'type': 'text', 'text': 'Hi'}], tool_calls=calls)\n"
        "model = FakeMessagesListChatModel(responses=[said])"
    )
    reply = await upstream.ask(**settings)
    assert (reply.text, reply.calls) == ("Hi", (Call("x", "f", "{}"),))
    failure = await upstream.failure(tools=(LOOK,), **settings)
    assert (failure.retryable, "AGENT_TOOL_CALLING=json" in failure.detail) == (False, True)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent", "No module named 'absent'"),
        ("model = 3", "gives a int"),
        ("", "no attribute 'model'"),
    ],
)
async def test_a_bad_factory_stops_start_up_with_its_cause(upstream, factory, source, cause):
    with pytest.raises(SetupError, match=f"AGENT_MODEL_FACTORY.*{cause}"):
        await upstream.model(**factory(source))


@pytest.mark.parametrize("body", [{"status": "busy"}, {"choices": []}, None])
async def test_an_answer_with_no_choice_does_not_pass_for_an_empty_reply(upstream, body):
    model, prompt = await upstream.model(), Prompt((Message("user", "Hi"),), may_be_empty=True)
    upstream.says(upstream.delta())
    assert (await model.reply(prompt, len)).text == ""

    upstream.responds(body) if body else upstream.says()
    with pytest.raises(ModelError) as raised:
        await model.reply(prompt, len)
    assert (raised.value.code, raised.value.retryable) == ("model_nonsense", True)
