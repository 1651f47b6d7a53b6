import base64
import io
import json
import logging
import sys
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.accounts.printing import mask_own_output
from orchestrator.masking import MASK, Masker
from orchestrator.telemetry.logs import JsonFormatter, TextFormatter

TOKEN = 'sk-ant/oat01+Zx9"é' + "Qw3rTy7uIo" * 9


@pytest.mark.parametrize(
    "printed",
    [
        TOKEN,
        json.dumps(TOKEN)[1:-1],
        json.dumps(TOKEN)[1:-1].replace("/", "\\/"),
        json.dumps(json.dumps(TOKEN))[3:-3],
        repr(TOKEN.encode())[2:-1],
        quote(TOKEN, safe=""),
        TOKEN.encode().hex().upper(),
        base64.urlsafe_b64encode(TOKEN.encode()).decode(),
        base64.encodebytes(TOKEN.encode()).decode().strip(),
        f"{TOKEN[:40]}\r\n{TOKEN[40:]}",
    ],
)
def test_a_spelling_is_masked_and_the_text_around_it_is_kept(printed):
    assert (
        Masker([TOKEN])(f"one\r\n\ntwo {printed}\nthree {printed}.") == f"one\r\n\ntwo {MASK}\nthree {MASK}."
    )


@pytest.mark.parametrize("user", ["", "a", "ab", "x-access-token"])
def test_a_token_is_masked_inside_basic_authentication(user):
    masked = Masker([TOKEN])(base64.b64encode(f"{user}:{TOKEN}\n".encode()).decode())
    before, after = masked.split(MASK)
    assert len(before) <= len(user) * 4 // 3 + 3 and len(after) <= 4


def test_the_secret_values_of_a_json_credential_are_masked_and_its_ordinary_words_are_not():
    login = {
        "accessToken": "first-one",
        "more": ["4f9a0c77d1e24b6a"],
        "plan": "team",
        "scopes": ["user:read"],
    }
    masked = Masker([json.dumps({"oauth": login})])("team user:read first-one 4f9a0c77d1e24b6a")
    assert masked == f"team user:read {MASK} {MASK}"


def test_one_line_of_a_key_is_masked_and_overlapping_secrets_leave_nothing():
    assert Masker(["-----BEGIN-----\nMIIEvQIBADANBgkqhkiG9w0B\nxyz\n"])("MIIEvQIBADANBgkqhkiG9w0B") == MASK
    assert Masker(["abcdef", "defghi", "cdef"])("<abcdefghi>") == f"<{MASK}>"


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.text("abc/+", min_size=4, max_size=30), st.lists(st.text("XY \r\n", max_size=9), min_size=2))
def test_exactly_the_secret_is_replaced(secret, between):
    assert Masker([secret])(secret.join(between)) == MASK.join(between)


@pytest.mark.parametrize("log_format", [TextFormatter, JsonFormatter])
def test_a_wrapped_token_is_masked_in_a_log_line_and_in_its_traceback(monkeypatch, log_format):
    handler = logging.StreamHandler(io.StringIO())
    handler.setFormatter(log_format())
    monkeypatch.setattr(logging.getLogger(), "handlers", [handler])
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, io.StringIO())
    wrapped = base64.encodebytes(TOKEN.encode()).decode()

    mask_own_output(Masker([TOKEN]))
    logging.getLogger("tool").error("%s", wrapped, exc_info=ValueError(wrapped), extra={"fields": {"a": 1}})

    logged = handler.stream.getvalue()
    assert logged.count(MASK) == 2 and not any(line in logged for line in wrapped.split())
