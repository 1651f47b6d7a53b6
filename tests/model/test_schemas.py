"""Whatever a server calls a schema, a model server can take what we make of it."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field

from orchestrator.model.schemas import UnfitSchema, plain_schema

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
