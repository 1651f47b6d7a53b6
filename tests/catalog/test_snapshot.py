import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.catalog.entries import Agent, Route, Skill, Tool
from orchestrator.catalog.snapshot import Catalog

AMOUNT = {
    "type": "object",
    "properties": {"amount": {"type": "number", "maximum": 500}, "note": {"type": "string"}},
    "required": ["amount"],
}


def tool(name="pay", roles=("customer",), **fields):
    return Tool(name=name, description="Pays.", allowed_roles=roles, **fields)


def skill(name, *refs):
    return Skill(name=name, description="Rules.", markdown="Be fair.", tool_refs=refs)


def route(name="r", template="Go.", **match):
    match = {"source": "desk", "event": "refund"} | match
    return Route(name=name, match=match, tool_ref="pay", prompt_template=template)


@pytest.mark.parametrize(
    ("roles", "names"),
    [
        ((), []),
        (("guest",), ["free"]),
        (("a",), ["ab", "free"]),
        (("b",), ["ab", "bc", "both", "free"]),
        (("a", "c"), ["ab", "bc", "free"]),
    ],
)
def test_a_skill_admits_only_roles_common_to_all_that_it_refers_to(roles, names):
    tools = [tool("ab", ("a", "b")), tool("bc", ("b", "c")), tool("nobody", ())]
    catalog = Catalog([*tools, skill("both", "ab", "bc"), skill("free"), skill("dangling", "ab", "gone")])
    assert [entry.name for entry in catalog.visible(roles)] == names


def test_what_a_role_set_sees_is_worked_out_once():
    catalog = Catalog([tool()])
    assert catalog.visible(("customer", "x")) is catalog.visible(("x", "customer", "x"))


def test_two_entries_cannot_share_a_name():
    with pytest.raises(ValueError, match='"pay"'):
        Catalog([tool(), skill("pay")])


def test_the_model_is_given_the_prose_and_one_string_input():
    agent = Agent(
        name="a", description="Fixes.", input="A bug.", output="A PR.", orchestrator_prompt="Ask first."
    )
    catalog = Catalog([agent])
    prose, _, warning = catalog.spec("a").description.rpartition("\n")
    assert prose == "Fixes.\nInput: A bug.\nOutput: A PR.\nAsk first."
    assert "cannot see this conversation" in warning and warning not in catalog.texts["a"]
    assert catalog.check_arguments("a", {"input": "x"}) is None
    assert "'input' is a required property" in catalog.check_arguments("a", {})


def test_a_skill_takes_no_arguments_and_ignores_any():
    catalog = Catalog([skill("s")])
    assert catalog.spec("s").parameters["properties"] == {}
    assert catalog.check_arguments("s", {"x": 1}) is None


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"amount": "5", "note": 1}, "amount: '5' is not of type 'number'; note: 1 is not"),
        ({"amount": 501}, "maximum of 500"),
        ({"amount": float("nan")}, "not finite"),
        ({"amount": "9" * 100_000}, "is not of type 'number'"),
    ],
)
def test_bad_arguments_get_a_short_message_that_names_the_fault(arguments, words):
    message = Catalog([tool(parameters=AMOUNT)]).check_arguments("pay", arguments)
    assert words in message
    assert len(message) < 400


def test_a_remote_reference_is_never_fetched_and_fails_closed():
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        remote = {"$ref": f"http://127.0.0.1:{server.server_port}/schema.json"}
        pay = tool(parameters=remote, approval_when=remote)
        assert "cannot be checked" in Catalog([pay]).check_arguments("pay", {})
        assert Catalog([pay]).matches_approval_when(pay, {})
        server.shutdown()
    assert asked == []


@pytest.mark.parametrize(
    ("arguments", "asks"), [({"amount": 49.99}, False), ({"amount": 50}, True), ({}, True)]
)
def test_approval_is_asked_for_when_the_arguments_match(arguments, asks):
    pay = tool(parameters=AMOUNT, approval_when={"properties": {"amount": {"minimum": 50}}})
    assert Catalog([pay]).matches_approval_when(pay, arguments) is asks


@pytest.mark.parametrize(
    ("event", "winner"),
    [
        ({"action": "open", "labelName": "bug"}, "both"),
        ({"action": "open", "labelName": "urgent"}, "action"),
        ({"action": "close", "labelName": "urgent"}, "label"),
        ({"action": ["open"]}, "plain-a"),
        ({"source": "Desk"}, None),
    ],
)
def test_the_most_specific_route_wins_and_a_tie_goes_to_the_lowest_name(event, winner):
    routes = [route("plain-b"), route("plain-a"), route("label", labelName="urgent")]
    routes += [route("action", action="open"), route("both", action="open", labelName="bug")]
    found = Catalog([tool()], routes).route({"source": "desk", "event": "refund"} | event)
    assert (found and found.name) == winner


def test_a_template_is_filled_once_and_unknown_fields_stay():
    event = {"title": r"{{secret}} \1", "secret": "s", "n": 7, "ok": True}
    arguments = Catalog([tool()]).route_arguments(route(template="{{title}} {{ n }} {{ok}} {{gone}}"), event)
    assert arguments == {"input": r"{{secret}} \1 7 true {{gone}}"}


def test_an_events_fields_become_the_arguments_that_the_tool_declares():
    event = {"source": "desk", "amount": 5, "admin": True}
    assert Catalog([tool(parameters=AMOUNT)]).route_arguments(route(), event) == {"amount": 5}


@settings(derandomize=True, max_examples=50, database=None)
@given(st.text() | st.just('", "amount": 999, "x": "'))
def test_event_text_cannot_change_the_structure_of_a_json_template(title):
    template = json.dumps({"amount": "{{sum}}", "note": "Re: {{title}}", "tags": ["{{sum}}"]})
    arguments = Catalog([tool(parameters=AMOUNT)]).route_arguments(
        route(template=template), {"sum": 5, "title": title}
    )
    assert arguments == {"amount": 5, "note": f"Re: {title}", "tags": [5]}
