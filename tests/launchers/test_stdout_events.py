"""What a command's output means does not depend on how it is split, and nothing in it breaks the reader."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.runners.command.stdout_events import EventReader

quick = settings(derandomize=True, deadline=None, max_examples=200, database=None)


def line(**event):
    return json.dumps({"job_id": "j", "seq": 1, "ts": "now", **event}, ensure_ascii=False).encode()


PROGRESS = line(type="progress", stage="é😀", pct=50)
SUCCEEDED, FAILED = line(type="succeeded", result={"paid": 100}), line(type="failed", code="c", message="m")
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)
FIELDS = st.sampled_from(["seq", "stage", "pct", "message", "result", "code", "artifacts"])
GARBLED = st.builds(
    lambda event, fields: json.dumps(json.loads(event) | fields).encode(),
    st.sampled_from([PROGRESS, SUCCEEDED, FAILED]),
    st.dictionaries(FIELDS, JSON, max_size=2),
)
ODD = st.sampled_from([b"", b" \r", b'"type"', b'{"type": ' + b"[" * 5000, b'{"type": "\xff"}'])
LINES = st.lists(
    st.sampled_from([PROGRESS, SUCCEEDED, FAILED]) | GARBLED | ODD | st.binary(max_size=20), max_size=6
)


def read(output, cuts=()):
    """Reads as the launcher does: from `offset` to what has been printed so far."""
    reader, statuses = EventReader(), []
    for cut in sorted(cuts):
        statuses += reader.feed(output[reader.offset : cut])
    statuses += reader.feed(output[reader.offset :], last=True)
    outcome = reader.outcome
    return reader.speaks_events, statuses, outcome and (outcome.type, getattr(outcome, "text", None))


@quick
@given(LINES, st.sampled_from([b"\n", b"\r\n"]), st.data())
def test_any_output_reads_the_same_however_it_is_split(lines, ending, data):
    output = ending.join(lines)
    cuts = data.draw(st.lists(st.integers(0, len(output)), max_size=8))
    assert read(output, cuts) == read(output) == read(output, range(min(len(output), 500)))


@quick
@given(LINES)
def test_the_first_outcome_stands_whatever_follows(lines):
    _, _, outcome = read(b"\n".join([PROGRESS, SUCCEEDED, *lines, FAILED]))
    assert outcome == read(SUCCEEDED)[2] is not None


@quick
@given(LINES)
def test_plain_output_stays_plain_though_it_quotes_events(lines):
    assert read(b"\n".join([b"The log says:", *lines, SUCCEEDED])) == (False, [], None)


def test_an_outcome_that_is_cut_at_any_byte_is_no_outcome():
    for cut in range(len(SUCCEEDED)):
        assert read(PROGRESS + b"\n" + SUCCEEDED[:cut]) == (True, ["é😀 (50%)"], None)
