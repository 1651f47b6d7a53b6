"""What a request costs to read grows no faster than the request."""

from pydantic import TypeAdapter

from engines.loop.values import Call, Message
from orchestrator.web.openai.responses import items
from orchestrator.web.openapi import bodies_of
from orchestrator.web.transcripts import drop_unpaired


def checked_to_the_end(schema):
    """The lists and dicts in a core schema that would make one error for each bad member."""
    if isinstance(schema, dict):
        member = schema.get("items_schema") or schema.get("values_schema")
        if member and member["type"] != "any" and not schema.get("fail_fast"):
            yield schema
        schema = [value for key, value in schema.items() if not key.startswith(("json_schema", "serializ"))]
    for each in schema if isinstance(schema, list | tuple) else ():
        yield from checked_to_the_end(each)


async def test_a_body_is_checked_no_further_than_a_collections_first_bad_member(app):
    bodies = {path: body for path, _, body in bodies_of(app)}

    assert len(bodies) >= 11 and list(checked_to_the_end(TypeAdapter(list[int]).core_schema))
    for path, body in bodies.items():
        assert not list(checked_to_the_end(TypeAdapter(body).core_schema)), path


def test_a_reply_of_many_items_is_put_together_once(monkeypatch):
    copied, make = [], Message.__init__

    def counting(message, *given, **named):
        make(message, *given, **named)
        copied.append(len(message.calls) + len(message.text))

    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
    given = items.ITEMS.validate_python([{"role": "assistant", "content": "a"}, call] * 1000)
    monkeypatch.setattr(Message, "__init__", counting)

    [reply] = items.messages_of(given)

    assert (len(reply.calls), reply.text) == (1000, "\n\n".join("a" * 1000))
    assert sum(copied) < 10 * len(given)


def test_calls_that_share_an_id_do_not_multiply_their_result():
    call, result = Call("c", "f", "{}"), Message("tool", "long", call_id="c")
    kept = drop_unpaired([Message("assistant", calls=(call,) * 1000), result])
    assert kept == (Message("assistant", calls=(call,)), result)
