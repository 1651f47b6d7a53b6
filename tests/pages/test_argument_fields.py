"""A call's arguments as the fields of a form, and back."""

import pytest

from orchestrator.web.pages.argument_fields import MAX_FIELDS, ArgumentForm

SCHEMA = {
    "properties": {
        "name": {"type": "string"},
        "note": {"type": "string"},
        "count": {"type": "integer", "minimum": 1},
        "size": {"anyOf": [{"$ref": "#/$defs/Size"}, {"type": "null"}]},
        "urgent": {"type": "boolean"},
        "items": {"type": "array", "items": {"type": "number"}},
    },
    "required": ["name", "count"],
    "$defs": {"Size": {"enum": ["S", "L"], "type": "string"}},
}
GIVEN = {"name": "Ada", "note": "Hi", "count": 2, "size": None}


def typed(form, **texts):
    """What a browser posts, which is nothing for a blank field."""
    return {each.key: text for each in form.fields if (text := texts.get(each.name, each.first))}


def test_each_argument_gets_the_simplest_field_that_shows_it_truly():
    form = ArgumentForm(GIVEN | {"note": "a\nb", "odd": "a\u200bb"}, SCHEMA)

    kinds = {each.name: each.kind for each in form.fields}

    assert [*kinds.values()] == ["text", "lines", "number", "choice", "json", "choice", "json"]
    assert form.fields[4].first == '"a\\u200bb"'


@pytest.mark.parametrize(
    ("texts", "changes", "removed"),
    [
        ({}, {}, None),
        ({"name": "12", "count": " 3 "}, {"name": "12", "count": 3}, None),
        (
            {"size": '"L"', "urgent": "false", "items": "[1]"},
            {"size": "L", "urgent": False, "items": [1]},
            None,
        ),
        ({"name": "", "note": ""}, {"name": ""}, "note"),
        ({"count": ""}, {}, "count"),
    ],
)
def test_only_what_is_typed_changes(texts, changes, removed):
    form = ArgumentForm(GIVEN, SCHEMA)
    expected = {name: value for name, value in (GIVEN | changes).items() if name != removed}
    assert repr(form.read(typed(form, **texts))) == repr(expected)


@pytest.mark.parametrize("texts", [{"count": "true"}, {"count": "NaN"}, {"count": "1,5"}, {"items": "[1,"}])
def test_what_cannot_be_read_is_kept_and_marked(texts):
    form = ArgumentForm(GIVEN, SCHEMA)

    assert form.read(typed(form, **texts)) is None
    assert {each.name: each.text for each in form.fields if each.error} == texts


def test_the_schemas_faults_go_to_their_fields():
    form = ArgumentForm(GIVEN, SCHEMA)

    assert form.place_faults({"count": 0, "items": ["a"]})
    assert [each.name for each in form.fields if each.error] == ["name", "count", "items"]
    assert not ArgumentForm(GIVEN, SCHEMA | {"maxProperties": 1}).place_faults(GIVEN)


def test_too_many_arguments_are_one_json_object():
    form = ArgumentForm(dict.fromkeys(map(str, range(MAX_FIELDS + 1))), {})

    assert form.read({"json": '{"a": null}'}) == {"a": None}
    assert form.read({"json": "[]"}) is None and form.read({}) is None
