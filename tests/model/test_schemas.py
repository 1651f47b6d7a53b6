"""Whatever a server calls a schema, a model server can take what we make of it."""

import json
from random import Random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field

from orchestrator.catalog.schemas import ForeignSchema
from orchestrator.model.schemas import UnfitSchema, checkable, fit, plain_schema

KEYWORDS = (
    "type properties required items prefixItems anyOf oneOf allOf not $ref $defs enum const default pattern "
    "patternProperties additionalProperties minimum maxLength description format nullable a"
)
WORDS = st.sampled_from(
    ["object", "array", "string", "int", "a", "#", "#/$defs/a", "#/properties/a", "(a+)+$"]
)
ANYTHING = st.recursive(
    st.one_of(WORDS, st.none(), st.booleans(), st.integers(), st.floats()),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS.split()), inner, max_size=4)
    ),
    max_leaves=15,
)


@settings(
    derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
@given(ANYTHING, ANYTHING)
def test_anything_becomes_a_valid_schema_that_refers_to_nothing(argument, definition):
    plain = plain_schema({"properties": {"a": argument}, "$defs": {"a": definition}, "anyOf": [argument]})

    Draft202012Validator.check_schema(json.loads(json.dumps(plain, allow_nan=False)))
    assert plain.keys() <= {"type", "properties", "required", "additionalProperties", "description"}
    Draft202012Validator(plain).is_valid({"a": [{"a": "a" * 50 + "!"}]})


class Folder(BaseModel):
    name: str = Field(pattern="^[a-z]+$", description="Its name.")
    size: int | None = Field(None, ge=0)
    children: list["Folder"] = []


def test_references_are_written_out_and_a_pattern_becomes_advice():
    plain = plain_schema(Folder.model_json_schema())

    assert plain == {
        "type": "object",
        "required": ["name"],
        "properties": {
            "name": {"type": "string", "description": "Its name. (pattern: ^[a-z]+$)"},
            "size": {"anyOf": [{"type": "integer", "minimum": 0}, {"type": "null"}], "default": None},
            "children": {"type": "array", "items": {}},
        },
    }


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"oneOf": [{"pattern": "^a"}, {"pattern": "^b"}]}, "a"),
        ({"patternProperties": {"^x": {}}, "additionalProperties": False}, {"x1": 1}),
        ({"type": "array", "prefixItems": [{"type": "string"}], "items": {"type": "integer"}}, ["a", 1]),
        ({"type": "string", "nullable": True}, None),
        ({"$ref": "https://example.invalid/schema"}, 1),
    ],
)
def test_what_is_left_out_refuses_no_good_argument(schema, value):
    assert Draft202012Validator(plain_schema({"properties": {"a": schema}})).is_valid({"a": value})


def test_a_schema_that_multiplies_itself_is_refused():
    levels = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 50} for n in range(9)}

    with pytest.raises(UnfitSchema, match="more than 2,000 parts"):
        plain_schema({"$ref": "#/$defs/0", "$defs": levels})
    with pytest.raises(UnfitSchema, match="too large"):
        plain_schema({"allOf": [{"$ref": "#/$defs/a"}] * 500, "$defs": {"a": {"const": "x" * 100_000}}})


NAMES = ["a", "b", "c d"]
SCALARS = [None, True, 0, 1, 2.5, "", "a", "ab"]


def some_value(random, depth=2):
    match random.randrange(4 if depth else 2):
        case 2:
            return [some_value(random, depth - 1) for _ in range(random.randrange(3))]
        case 3:
            return some_object(random, depth)
    return random.choice(SCALARS)


def some_object(random, depth):
    return {name: some_value(random, depth - 1) for name in random.sample(NAMES, random.randrange(4))}


def some_schema(random, depth, refers=True):
    def inner():
        return some_schema(random, depth - 1, refers) if random.random() < 0.9 else random.random() < 0.5

    keywords = {
        "type": lambda: random.sample(["object", "array", "string", "integer", "number", "null"], 3),
        "enum": lambda: [some_value(random, 1) for _ in range(4)],
        "required": lambda: random.sample(NAMES, 1),
        "pattern": lambda: "^a",
        **dict.fromkeys(["minimum", "maxLength", "minItems"], lambda: 1),
    }
    if depth:
        keywords |= {
            "properties": lambda: {name: inner() for name in random.sample(NAMES, 2)},
            "patternProperties": lambda: {"^[ac]": inner()},
            **dict.fromkeys(["items", "additionalProperties", "not"], inner),
            **dict.fromkeys(["anyOf", "oneOf", "allOf", "prefixItems"], lambda: [inner(), inner()]),
            **({"$ref": lambda: "#/$defs/a"} if refers else {}),
        }
    return {name: keywords[name]() for name in random.sample(list(keywords), random.randrange(1, 4))}


def test_what_is_shown_forbids_nothing_that_the_original_allows_and_what_is_checked_is_the_same():
    random, allowed = Random(0), 0
    for _ in range(300):
        schema = some_schema(random, 3) | {"type": "object", "$defs": {"a": some_schema(random, 2, False)}}
        original, checked = Draft202012Validator(schema), ForeignSchema(schema)
        shown = [Draft202012Validator(fit(schema, plain_names=plain)) for plain in (False, True)]
        for call in (some_object(random, 3) for _ in range(15)):
            assert original.is_valid(call) == (not checked.faults(call)), (schema, call)
            if original.is_valid(call):
                allowed += 1
                assert all(each.is_valid(call) for each in shown), (schema, call)
    assert allowed > 1000


def test_parts_of_one_argument_are_joined_and_a_reference_may_pass_through_a_list():
    first = {"properties": {"a": {"type": "integer"}, "b": {"$ref": "#/allOf/0/properties/a"}}}

    plain = plain_schema({"allOf": [first, {"required": ["a"], "properties": {"b": {"minimum": 1}}}]})

    assert plain["properties"] == {"a": {"type": "integer"}, "b": {"type": "integer", "minimum": 1}}


@pytest.mark.parametrize(
    "schema",
    [
        {"required": [f"n{n}" for n in range(3000)], "additionalProperties": {"description": "x" * 8000}},
        {"anyOf": [{"properties": {f"n{n}": {}}} for n in range(900)]},
        {
            "$ref": "#/$defs/0",
            "$defs": {
                str(n): {"properties": {name: {"$ref": f"#/$defs/{n + 1}"} for name in "abc"}}
                for n in range(6)
            },
        },
    ],
)
def test_what_is_shown_is_not_much_larger_than_the_original(schema):
    assert len(json.dumps(fit(schema))) < 10 * len(json.dumps(schema))


def test_nullable_and_pattern_properties_leave_the_other_rules_in_force():
    code = {"type": "string", "pattern": "^[A-Z]+$", "nullable": True}
    schema = {
        "properties": {"nullable": code},
        "patternProperties": {"^(x+)+$": code},
        "additionalProperties": False,
    }
    faults = ForeignSchema(checkable(schema)).faults

    assert faults({"nullable": None, "xx": "A"}) == []
    assert len(faults({"nullable": "a", "xx": "a", "x" * 50 + "!": "A"})) == 3
