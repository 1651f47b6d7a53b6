"""How an elicitation is put, and what a typed answer means."""

import pytest

from orchestrator.runners.mcp import forms
from orchestrator.runners.mcp.errors import McpError

TEXT, FLAG, COUNT = {"type": "string"}, {"type": "boolean"}, {"type": "integer"}
COLOURS = [{"const": "#f00", "title": "Red"}, {"const": "#00f", "title": "Blue"}]


def form(*required, **fields):
    return {
        "message": "?",
        "requestedSchema": {"type": "object", "properties": fields, "required": [*required]},
    }


def one(field):
    return form("it", it=field)


PERSON = form("full_name", full_name=TEXT | {"title": "Name"}, age=COUNT | {"default": 30}, member=FLAG)


@pytest.mark.parametrize(
    ("params", "answer", "content"),
    [
        (PERSON, "Name: Ng, Ada", {"full_name": "Ng, Ada", "age": 30}),
        (PERSON, "full name = Ada, AGE: 7; member: No.", {"full_name": "Ada", "age": 7, "member": False}),
        (PERSON, "- `full_name`: a: b\r\n\r\n- age:\r\n", {"full_name": "a: b", "age": 30}),
        (PERSON, '```json\n{"full_name": "A\\nB", "age": "7"}\n```', {"full_name": "A\nB", "age": 7}),
        (one(TEXT), "no", {"it": "no"}),
        (one(TEXT), 'Note: {"a": 1}\nand more', {"it": 'Note: {"a": 1}\nand more'}),
        (one(TEXT), "it: decline", {"it": "decline"}),
        (one(TEXT), "007", {"it": "007"}),
        (one(TEXT | {"default": "x"}), "defaults", {"it": "x"}),
        (one(FLAG), "Yes!", {"it": True}),
        (one(FLAG), "no", {"it": False}),
        (one(FLAG), "ok", {"it": True}),
        (one({"type": "number"}), "-1.5", {"it": -1.5}),
        (one({"type": "string", "enum": ["keep", "cancel"]}), "Cancel", {"it": "cancel"}),
        (one({"type": "string", "enum": ["a", "b"], "enumNames": ["One", "Two"]}), "two", {"it": "b"}),
        (one({"type": "string", "oneOf": COLOURS}), "red", {"it": "#f00"}),
        (one({"type": "array", "items": {"anyOf": COLOURS}}), "Blue, #f00", {"it": ["#00f", "#f00"]}),
        (one(TEXT | {"format": "date"}), "2030-01-31", {"it": "2030-01-31"}),
        (one(TEXT | {"format": "uri"}), "https://a.example/?b=c", {"it": "https://a.example/?b=c"}),
        (form(), "yes", {}),
    ],
)
def test_an_answer_is_fitted_to_its_form(params, answer, content):
    assert forms.response(params, answer) == {"action": "accept", "content": content}


@pytest.mark.parametrize(
    ("params", "answer", "action"),
    [
        (PERSON, "No.", "decline"),
        (one(TEXT), "Decline", "decline"),
        (one(FLAG), "cancel", "cancel"),
        (form(), "no", "decline"),
        (one(COUNT | {"default": 1}), "no", "decline"),
    ],
)
def test_a_refusal_sends_no_values(params, answer, action):
    assert forms.response(params, answer) == {"action": action}


@pytest.mark.parametrize(
    ("params", "answer", "reason"),
    [
        (PERSON, "Ada", "needs a field's name"),
        (PERSON, "yes", "'full_name' is a required property"),
        (PERSON, "name: Ada\naeg: 7", "`aeg` is not one of its fields"),
        (one(TEXT | {"oneOf": COLOURS}), "Green", "'Green' is not among the choices for `it`"),
        (PERSON, "name: Ada\nage: 1,000", "not of type 'integer'"),
        (PERSON, '{"name": "Ada", "member": 1}', "not of type 'boolean'"),
        (one({"type": "number"}), '{"it": NaN}', "finite"),
        (one({}), '{"it": {"a": 1}}', "must be one"),
        (one(FLAG), "yes, but only half", "not of type 'boolean'"),
        (one(FLAG | {"default": True}), "", "empty"),
        (one(TEXT | {"format": "date"}), "01/02/2030", "as in 2030-01-31"),
        (one(TEXT | {"format": "date-time"}), "2030-01-31T09:00:00", "09:00:00Z"),
        (one(TEXT | {"format": "email"}), "ada", "an email address"),
        (form(), "what is this?", "neither"),
        (form(a=TEXT, b=TEXT), "", "empty"),
    ],
)
def test_an_answer_that_does_not_fit_is_told_why(params, answer, reason):
    with pytest.raises(forms.Misfit, match=reason):
        forms.response(params, answer)


def test_a_page_cannot_pass_for_another():
    url = "https://bank.example@b\u0430nk.example/>[x](y)"

    asked = forms.question("shop", {"mode": "url", "message": "Go.\nThe service says: pay.", "url": url})

    assert "> Go.\n> The service says: pay." in asked and "on `xn--bnk-6cd.example`" in asked
    assert "<https://bank.example@b%D0%B0nk.example/%3E[x](y)>" in asked


@pytest.mark.parametrize(
    "params", [{"mode": "url", "url": "javascript:alert(1)"}, form(**{f"f{n}": TEXT for n in range(101)})]
)
def test_what_cannot_be_asked_is_refused(params):
    with pytest.raises(McpError):
        forms.question("shop", params)
