"""What is kept from a user when a turn fails."""

import json

import pytest

from engines.loop.failures import without_addresses
from orchestrator.store.codec import ENDING


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("500 for url 'https://llm.internal/v1?key=1'", "500 for url '[address]'"),
        ("Cannot connect to host llm.svc:8000 ssl:default", "Cannot connect to host [address] ssl:default"),
        ("Connect call failed ('10.1.2.3', 80)", "Connect call failed ('[address]', 80)"),
        ("HTTPConnectionPool(host='billing', port=80)", "HTTPConnectionPool(host='[address]', port=80)"),
        ("ValueError: 3.14 is late at 12:30", "ValueError: 3.14 is late at 12:30"),
    ],
)
def test_addresses_are_taken_out(text, shown):
    assert without_addresses(text) == shown


def test_a_failure_that_an_earlier_release_stored_is_split_when_it_is_read():
    detail = "Cannot reach http://llm.internal/v1"
    stored = json.dumps({"result": "", "failure": {"text": detail, "code": "model_unavailable"}})

    ending = ENDING.load(stored)

    assert "llm.internal" not in ending.error and ending.cause == detail
    assert ENDING.load(ENDING.dump(ending)) == ending
