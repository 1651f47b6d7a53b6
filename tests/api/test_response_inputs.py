"""The items of responses' requests, when a client resends its history."""

import pytest
from sqlalchemy import create_engine, func, select

from engines.loop.inputs import UserMessage
from engines.loop.submissions import Submission
from engines.loop.values import Caller
from orchestrator.store import records, response_inputs, response_tables, responses
from orchestrator.store.intake import Intake
from orchestrator.store.journal import Journal
from orchestrator.store.responses import StoredResponse
from orchestrator.store.tables import metadata

ITEMS, RESPONSES = response_tables.response_inputs, response_tables.responses


@pytest.fixture
def connection():
    engine = create_engine("sqlite://")
    metadata.create_all(engine)
    with engine.begin() as connection:
        yield connection
    engine.dispose()


def add(connection, texts):
    submission = Submission(Caller("ann"), "chat", UserMessage("Hi."))
    accepted = Intake(Journal(), "none", 60, 1000).accept(connection, submission)
    responses.add(connection, accepted, StoredResponse({"store": True}), [{"text": text} for text in texts])
    return records.turn(connection, accepted.turn_id)


def listed(connection, turn):
    return [item["text"] for item in response_inputs.page(connection, turn, None, False, 100)[0]]


def size(connection):
    columns = ITEMS.c.body, RESPONSES.c.inputs
    return sum(connection.scalar(select(func.sum(func.length(column)))) for column in columns)


def test_storage_is_linear_even_if_messages_repeat_and_the_instructions_change(connection):
    history, sizes = [], {}
    for count in range(1, 41):
        history += ["Yes.", f"Reply {count:02}."]
        turn = add(connection, given := [f"It is minute {count:02}.", *history])
        sizes[count] = size(connection)

    assert listed(connection, turn) == given
    assert sizes[40] < 2.1 * sizes[20]


def test_an_item_goes_with_the_last_response_that_lists_it(connection):
    requests = ["abcd", "bc", "xabcde", "dy", ""]
    turns = {given: add(connection, given) for given in requests}

    for deleted in requests:
        responses.remove(connection, turns.pop(deleted))

        assert {"".join(listed(connection, turn)) for turn in turns.values()} == turns.keys()
        assert connection.scalar(select(func.count()).select_from(ITEMS)) == len(set("".join(turns)))
