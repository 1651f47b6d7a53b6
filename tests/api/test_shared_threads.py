"""An AG-UI thread that other routes and other senders write to as well."""

from contextlib import closing

import pytest
from sqlalchemy import select

from engines.loop.inputs import UserMessage
from engines.loop.submissions import RequestInfo, Submission
from engines.loop.tasks import RequestOptions
from engines.loop.values import Caller
from orchestrator.store.codec import INPUT
from orchestrator.store.database import Database, parse_url
from orchestrator.store.intake import Intake
from orchestrator.store.journal import Journal
from orchestrator.store.schema import migrate
from orchestrator.store.tables import turns
from orchestrator.web.ag_ui.history import History
from orchestrator.web.ag_ui.request import RunInput

ADA, BOB = (Caller("gateway", sender=name) for name in ("ada", "bob"))


class Thread:
    def __init__(self, connection):
        self._connection = connection

    def chat(self, caller, text):
        self._accept(Submission(caller, "thread", UserMessage(text), RequestInfo(fingerprint=text)))

    def run(self, caller, *texts):
        """Send the last text, after the others with their replies. Gives what is added, and the turn kept."""
        said = [each for text in texts for each in (("user", text), ("assistant", "Noted."))][:-1]
        messages = [{"id": str(at), "role": role, "content": text} for at, (role, text) in enumerate(said)]
        given = RunInput.model_validate({"threadId": "thread", "runId": texts[-1], "messages": messages})
        message = self._accept(History(given, caller).submission(RequestOptions()))
        return [each.text for each in message.history if each.role == "user"], message.keep_through

    def _accept(self, submission):
        this = turns.c.id == Intake(Journal(), "", 60, 9).accept(self._connection, submission).turn_id
        return INPUT.load(self._connection.scalar(select(turns.c.input).where(this)))


@pytest.fixture
def thread(tmp_path):
    with (
        closing(Database(parse_url(f"sqlite:///{tmp_path}/db"))) as store,
        store.engine.begin() as connection,
    ):
        store.begin(connection, writing=True)
        migrate(connection)
        yield Thread(connection)


def test_a_reloaded_history_does_not_double_what_came_by_another_route(thread):
    thread.run(ADA, "one")
    assert thread.run(ADA, "one", "never sent", "two") == (["never sent"], None)
    thread.chat(ADA, "three")

    assert thread.run(ADA, "one", "two", "three", "four") == ([], None)
    assert thread.run(ADA, "one", "two", "three", "four, edited") == ([], 3)


def test_a_sender_branches_off_none_of_anothers_turns(thread):
    thread.run(BOB, "one")
    thread.run(ADA, "hers")

    assert thread.run(BOB, "one", "two") == ([], None)
    assert thread.run(BOB, "one", "two, edited") == ([], 2)
    thread.chat(ADA, "hers again")
    assert thread.run(BOB, "one", "two, edited again") == ([], None)
