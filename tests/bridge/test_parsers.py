import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from bridge import protocol
from bridge.continuation import prefix_marker, split_marker, strip_markers
from bridge.events import Artifact, Succeeded, is_signed, parse_event, sign
from bridge.wire import MAX_MESSAGE_BYTES, BadMessage
from tests.bridge.samples import ENVELOPE, EVENTS, GARBAGE, JSON, TEXT, UP, wire

quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)

PARSERS = [lambda data: protocol.parse_up(data).body, parse_event]


@pytest.mark.parametrize(
    ("parse", "fields"), [(PARSERS[0], fields) for fields in UP] + [(PARSERS[1], fields) for fields in EVENTS]
)
def test_every_message_of_the_protocols_is_read_and_extra_keys_are_ignored(parse, fields):
    assert parse(wire({**fields, "later": True})).model_dump().items() >= fields.items()


@quick
@given(st.binary(max_size=40) | JSON.map(lambda value: json.dumps(value).encode()))
def test_what_is_not_a_message_is_refused_with_one_kind_of_error(data):
    for parse in [*PARSERS, protocol.parse_down]:
        with pytest.raises(BadMessage):
            parse(data)


@quick
@given(GARBAGE)
def test_a_damaged_message_is_refused_or_can_be_stored(damaged):
    for parse in PARSERS:
        try:
            message = parse(damaged)
        except BadMessage:
            continue
        assert (
            b"\\u0000" not in json.dumps(message.model_dump(), ensure_ascii=False, allow_nan=False).encode()
        )


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (wire({"type": "reply", "message": "secret", "final": "true"}), "malformed"),
        (wire({"type": "ready", "seq": -1}), "malformed"),
        (wire({"type": "ready", "seq": True}), "malformed"),
        (wire({}), "malformed"),
        (wire({"type": "secret"}), "unknown_type"),
        (b"[" * 300 + b"]" * 300, "oversized"),
        (b"[" * 100_000, "malformed"),
        (b" " * (MAX_MESSAGE_BYTES + 1), "oversized"),
    ],
    ids=range(8),
)
def test_a_refusal_gives_its_reason_and_quotes_nothing(data, reason):
    with pytest.raises(BadMessage) as refused:
        protocol.parse_up(data)
    assert refused.value.reason == reason
    assert "secret" not in str(refused.value)


def test_a_list_of_wrong_artifacts_costs_one_error():
    with pytest.raises(ValidationError) as refused:
        Succeeded.model_validate({**ENVELOPE, "type": "succeeded", "artifacts": [{}] * 1000})
    assert refused.value.error_count() == len(Artifact.model_fields)


def test_half_an_emoji_does_not_cost_the_reply():
    reply = protocol.parse_up(wire({"type": "reply", "message": "done \ud83d", "final": True})).body
    assert reply.message == "done \ufffd"


@quick
@given(
    st.builds(protocol.Prompt, message=TEXT)
    | st.builds(protocol.Cancel, reason=st.none() | TEXT)
    | st.builds(protocol.ReplyAck, ackSeq=st.integers(0, 2**32))
    | st.builds(protocol.ToolResult, callId=TEXT, ok=st.booleans(), result=st.none() | TEXT),
    st.integers(0, 2**32),
)
def test_what_we_send_reads_back_the_same_and_holds_no_null(body, seq):
    data = protocol.encode("r", seq, body)
    assert protocol.parse_down(data) == protocol.Numbered(seq, body)
    assert None not in json.loads(data).values()


def test_the_signature_is_hmac_sha256_in_lower_case_hex():
    # RFC 4231, test case 2.
    expected = "sha256=5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
    assert sign("Jefe", b"what do ya want for nothing?") == expected


@quick
@given(TEXT, st.binary(max_size=20), st.none() | TEXT)
def test_a_signature_holds_for_one_key_and_one_body(key, body, forged):
    assert is_signed(key, body, sign(key, body))
    assert not is_signed(key, body + b" ", sign(key, body))
    assert not is_signed(key + "x", body, sign(key, body))
    assert not is_signed(key, body, forged)


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("<!-- CONTINUATION:  a b  -->\r\n\n text -->", ("a b", " text -->")),
        (" <!-- continuation: a -->text", ("", " <!-- continuation: a -->text")),
        ("<!-- continuation: never closed", ("", "<!-- continuation: never closed")),
    ],
)
def test_a_marker_counts_only_when_whole_and_at_the_very_start(result, expected):
    assert split_marker(result) == expected


@quick
@given(st.text("abc019+/=", min_size=1), TEXT)
def test_a_prefixed_token_splits_off_again(token, text):
    assert split_marker(prefix_marker(token, text)) == (token, text.lstrip("\r\n"))


@quick
@given(st.lists(st.sampled_from(["<!--", "<!-- continuation: t -->", "Contin", "uation:", "-->", " ", "x"])))
def test_no_text_of_a_user_holds_a_marker_once_stripped(pieces):
    stripped = strip_markers("".join(pieces))
    assert "<!--continuation:" not in stripped.lower().replace(" ", "")
    assert strip_markers(stripped) == stripped


def test_stripping_leaves_other_text_alone():
    assert strip_markers("<!-- continuation: t -->\n\nsee <!-- note --> here") == "see <!-- note --> here"
