"""What is kept from a user when a turn fails."""

import json

import pytest

from engines.loop.failures import split, without_addresses
from orchestrator.store.codec import ENDING


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("500 for url 'https://llm.internal/v1?key=1'", "500 for url '[address]'"),
        ("Cannot connect to host llm.svc:8000 ssl:default", "Cannot connect to host [address] ssl:default"),
        ("Connect call failed ('10.1.2.3', 80)", "Connect call failed ('[address]', 80)"),
        ("HTTPConnectionPool(host='billing', port=80)", "HTTPConnectionPool(host='[address]', port=80)"),
        ("Connect call failed ('fd00::7', 80, 0, 0)", "Connect call failed ('[address]', 80, 0, 0)"),
        ("See http://[fd00::7]:80/help.", "See [address]."),
        ("ValueError: 3.14 is late at 12:30", "ValueError: 3.14 is late at 12:30"),
    ],
)
def test_addresses_are_taken_out(text, shown):
    assert without_addresses(text) == shown


def test_a_user_reads_the_cause_and_the_remedy_without_the_servers_host():
    detail = "Cannot reach the model server at https://llm.internal/v1: bad name 'llm.internal'. Check it."

    told, cause = split("model_unavailable", detail)

    assert told.text == "Cannot reach the model server: bad name '[address]'. Check it."
    assert cause == detail and split(told.code, told.text) == (told, "")


def test_a_failure_that_an_earlier_release_stored_is_split_when_it_is_read():
    detail = "Cannot reach http://llm.internal/v1"
    stored = json.dumps({"result": "", "failure": {"text": detail, "code": "model_unavailable"}})

    ending = ENDING.load(stored)

    assert "llm.internal" not in ending.error and ending.cause == detail
    assert ENDING.load(ENDING.dump(ending)) == ending
