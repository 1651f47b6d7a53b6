import json

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from engines.loop.values import Call, Message, ToolSpec
from orchestrator.model.json_calling import AnswerDecoder

JSON_MODE = {"agent_tool_calling": "json"}
SCHEMA = {"type": "object", "properties": {"id": {"$ref": "#/$defs/id"}}, "$defs": {"id": {"type": "string"}}}
TOOLS = (ToolSpec("list", "List orders.", {"type": "object"}), ToolSpec("look", "Look one up.", SCHEMA))
LIST, LOOK = {"tool": "list", "arguments": {}}, {"tool": "look", "arguments": {"id": "a"}}
ANSWER = {"answer": "Hi"}
HISTORY = (
    Message("system", "Be brief."),
    Message("user", "Where?"),
    Message("assistant", calls=(Call("1", "look", '{"id": "a"}'), Call("2", "list", "{}"))),
    Message("tool", "Shipped.", call_id="1"),
    Message("tool", "One order.", call_id="2"),
)


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.text(st.sampled_from('a"\\/\n\tué😀') | st.characters(codec="utf-8")), st.integers(1, 9), st.booleans()
)
def test_an_answer_decodes_the_same_however_it_is_split(text, size, ascii_only):
    written, decoder = json.dumps({"answer": text}, ensure_ascii=ascii_only), AnswerDecoder()
    assert "".join(decoder.feed(written[at : at + size]) for at in range(0, len(written), size)) == text
    assert decoder.ended


def test_an_answer_comes_out_token_by_token_and_survives_bad_escapes():
    decoder = AnswerDecoder()
    pieces = ['{"ans', 'wer": "He', "llo\\", "n", '\\ud83d \\q"', "}"]
    assert [decoder.feed(piece) for piece in pieces] == ["", "He", "llo", "\n", "\ufffd \\q", ""]


async def test_a_call_is_read_from_the_json_and_never_shown(upstream):
    upstream.says(upstream.delta(content=json.dumps(LOOK)))
    reply = await upstream.ask(tools=TOOLS, **JSON_MODE)
    assert (reply.text, [(call.name, call.arguments) for call in reply.calls]) == (
        "",
        [("look", '{"id": "a"}')],
    )


@pytest.mark.parametrize("choice", ["auto", "none"])
async def test_the_server_sees_only_plain_messages_that_take_turns(upstream, choice):
    upstream.says(upstream.delta(content="Hi" if choice == "none" else json.dumps(ANSWER)))
    assert (
        await upstream.ask(*HISTORY, tools=TOOLS, options={"tool_choice": choice}, **JSON_MODE)
    ).text == "Hi"
    (body,) = upstream.bodies
    system, *rest = body["messages"]
    assert [message["role"] for message in rest] == ["user", "assistant"] * (len(rest) // 2) + ["user"]
    assert all(set(message) == {"role", "content"} for message in rest)
    assert "Shipped." in rest[-1]["content"] and "One order." in rest[-1]["content"]
    assert "Be brief." in system["content"] and not {"tools", "tool_choice"} & set(body)
    assert ("Look one up." in system["content"]) == ("response_format" in body) == (choice == "auto")


@pytest.mark.parametrize(
    ("choice", "allowed"),
    [
        ("auto", [LIST, LOOK, ANSWER]),
        ("required", [LIST, LOOK]),
        ({"type": "function", "function": {"name": "look"}}, [LOOK]),
    ],
)
async def test_the_schema_allows_just_what_tool_choice_does(upstream, choice, allowed):
    upstream.says(upstream.delta(content=json.dumps(LOOK)))
    await upstream.ask(tools=TOOLS, options={"tool_choice": choice}, **JSON_MODE)
    schema = Draft202012Validator(upstream.bodies[0]["response_format"]["json_schema"]["schema"])
    wrong = [{"tool": "look", "arguments": {"id": 1}}, {"tool": "other", "arguments": {}}]
    assert list(filter(schema.is_valid, [LIST, LOOK, ANSWER, *wrong])) == allowed


async def test_a_clients_own_schema_shapes_the_answer(upstream):
    upstream.says(upstream.delta(content='{"answer": {"id": "a"}}'))
    wanted = {"response_format": {"type": "json_schema", "json_schema": {"name": "o", "schema": SCHEMA}}}
    assert (await upstream.ask(tools=TOOLS, options=wanted, **JSON_MODE)).text == '{"id": "a"}'
    schema = Draft202012Validator(upstream.bodies[0]["response_format"]["json_schema"]["schema"])
    assert [schema.is_valid({"answer": a}) for a in ({"id": "a"}, {"id": 1}, "a")] == [True, False, False]


async def test_an_answer_cut_at_the_token_limit_is_kept(upstream):
    upstream.says(upstream.delta(content='{"answer": "Once upon'), upstream.finish("length"))
    reply = await upstream.ask(tools=TOOLS, **JSON_MODE)
    assert (reply.text, reply.truncated) == ("Once upon", True)


@pytest.mark.parametrize(
    "written",
    ["Sure!", '{"answer": ""}', '{"tool": "a"}{"tool": "a"}', '{"answer": "Hi', '{"tool": 3}', "[]"],
)
async def test_a_reply_outside_the_schema_is_nonsense(upstream, written):
    upstream.says(upstream.delta(content=written))
    assert (await upstream.failure(tools=TOOLS, **JSON_MODE)).code == "model_nonsense"


async def test_a_model_that_repeats_its_last_call_is_made_to_answer(upstream):
    async def answer(request):
        said = json.dumps(LOOK) if "response_format" in upstream.bodies[-1] else "It has shipped."
        return web.json_response({"choices": [{"message": {"content": said}, "finish_reason": "stop"}]})

    upstream.answer = answer
    asked = Message("assistant", calls=HISTORY[2].calls[:1])
    reply = await upstream.ask(*HISTORY[:2], asked, HISTORY[3], tools=TOOLS, **JSON_MODE)
    assert (reply.text, reply.calls) == ("It has shipped.", ())
