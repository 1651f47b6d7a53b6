"""Every kind of message, and ways to damage one."""

import json

from hypothesis import strategies as st

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=20)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)
ENVELOPE = {"agent_run_id": "r", "job_id": "j", "seq": 3, "ts": "now"}
UP = [
    {"type": "ready"},
    {"type": "progress", "message": "m", "stage": "s", "pct": 12.5},
    {"type": "warning", "message": "m"},
    {"type": "reply", "message": "m", "final": False, "result": {"a": 1}},
    {"type": "failed", "code": "c", "message": "m"},
    {"type": "tool_call", "callId": "c", "tool": "t", "input": ""},
    {"type": "opencode_event", "event": [1]},
    {"type": "opencode_response", "requestId": "q", "status": 200, "body": "b"},
    {"type": "session_idle", "liveUntil": "later"},
    {"type": "session_ended", "reason": "idle"},
]
EVENTS = [
    {"type": "accepted", "url": "not a URL"},
    {"type": "progress", "stage": "s", "pct": 100, "message": "m"},
    {"type": "warning", "message": "m"},
    {"type": "succeeded", "result": None},
    {"type": "failed", "code": "c", "message": "m"},
]
AWKWARD = st.sampled_from(
    [
        "",
        "\0",
        "\ud83d",
        "x" * 5000,
        "http://\0",
        "<!-- continuation: \0 -->",
        "agent-text",
        "remote-control-url",
    ]
) | st.sampled_from([2**53 - 1, 2**63, 10**400, -0.0, 1e308, [{}] * 50])


def wire(fields):
    return json.dumps({**ENVELOPE, **fields}).encode()


@st.composite
def _damaged(draw):
    fields = draw(st.sampled_from(UP + EVENTS))
    names = st.sampled_from([*ENVELOPE, *fields, "artifacts"])
    data = wire(
        {**fields, "seq": draw(st.integers(0, 5))} | draw(st.dictionaries(names, AWKWARD | JSON, max_size=2))
    )
    if draw(st.integers(0, 3)):
        return data
    at = draw(st.integers(0, len(data)))
    return data[:at] + draw(st.binary(max_size=3)) + data[draw(st.integers(at, len(data))) :]


GARBAGE = _damaged()
"""A message with up to two wrong fields, and sometimes with bytes cut out or put in."""
