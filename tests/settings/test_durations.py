"""A duration that no clock can reach would make a timer, or a date in a reply, fail each time."""

import pytest
from pydantic import TypeAdapter, ValidationError

from orchestrator.catalog.entries import Count
from orchestrator.errors import SetupError
from orchestrator.settings.groups import all_groups

DURATIONS = [
    (group, name) for group in all_groups() for name in group.model_fields if name.endswith("_seconds")
]


@pytest.mark.parametrize("value", ["inf", "nan", "999999999999"])
def test_a_duration_that_is_out_of_reach_stops_start_up(monkeypatch, value):
    assert len(DURATIONS) > 20
    for group, name in DURATIONS:
        with monkeypatch.context() as patch:
            patch.setenv(name.upper(), value)
            with pytest.raises(SetupError, match=name.upper()):
                group.load()


def test_a_manifests_duration_is_bounded_too():
    with pytest.raises(ValidationError):
        TypeAdapter(Count).validate_python(999_999_999_999)
