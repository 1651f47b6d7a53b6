"""The outline counts what a parser would build, wherever the text is sliced."""

import json
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from e2e.harness.limits import values_in
from orchestrator.catalog import schemas
from orchestrator.errors import RequestError
from orchestrator.web import outline

TEXT = st.text('\\",[]{}: nu\n\0é\N{GRINNING FACE}', max_size=24)
JSON = st.recursive(
    st.none() | st.integers() | TEXT, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner)
)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@seeded
@given(JSON, st.sampled_from([None, 1]), st.booleans(), st.integers(1, 40))
def test_the_values_are_counted_exactly_and_the_outline_is_json(value, indent, ensure_ascii, slice_bytes):
    text, count = json.dumps(value, indent=indent, ensure_ascii=ensure_ascii).encode(), values_in(value)
    with patch.object(outline, "_SLICE_BYTES", slice_bytes):
        assert outline.outline_of(text, count - 1) is None
        kept = json.loads(
            outline.outline_of(text, count), object_pairs_hook=lambda pairs: [v for _, v in pairs]
        )
    assert values_in(kept) == count


def test_brackets_in_text_are_not_nesting():
    outline.check_body(json.dumps({"a": '\\"' + "[" * 500}).encode(), {})
    with pytest.raises(RequestError, match="nested more than 100"):
        outline.check_body(b'{"a": "\\\\", "b": ' + b"[" * 100 + b"0" + b"]" * 100 + b"}", {})


def test_the_check_of_a_clients_schema_has_a_deadline(monkeypatch):
    schema = {"properties": {"a": {"type": "string"}}}
    assert schemas.foreign_schema_error(schema) is None
    monkeypatch.setattr(schemas, "_CPU_SECONDS_FOR_A_SCHEMA", -1)
    assert "takes more than" in schemas.foreign_schema_error(schema)


def test_unique_items_are_not_compared_in_pairs(monkeypatch):
    monkeypatch.setattr("jsonschema._keywords.uniq", lambda _: pytest.fail("It compared every pair."))
    assert "not a valid" in schemas.foreign_schema_error({"allOf": [{"type": [[1], 2]}]})
    unique = schemas.ForeignSchema({"uniqueItems": True})
    assert not unique.faults([1, True, [1], [True], {"a": 0}, {"a": False}])
    assert unique.faults([{"a": [1], "b": 2}, {"b": 2, "a": [1.0]}])
