"""The list of past decisions, on both databases."""

import json

from sqlalchemy import insert

from engines.loop.values import Caller
from engines.loop.waits import Wait, WaitKind
from orchestrator.store import decisions, erasures
from orchestrator.store.codec import WAIT
from orchestrator.store.journal import Journal
from orchestrator.store.tables import waits
from tests.pages.test_piles import conversation

MARIA = Caller("maria", ("manager",))


def row(key, wait_id, subject, roles, closed_at):
    wait = Wait(wait_id, WaitKind.APPROVAL, Caller(subject), 0, "task", "refund", {}, approver_roles=roles)
    fields = {"id": wait_id, "conversation_id": key, "kind": "approval", "body": WAIT.dump(wait)}
    fields |= {"status": "denied" if closed_at else "open", "closed_at": closed_at}
    blank = {"turn_id": "", "saga_id": "", "bookmark": "", "deadline": 0, "created_at": 0}
    return fields | blank | {"approver_roles": json.dumps(roles)}


async def test_the_pages_hold_each_decision_that_was_the_callers_to_make_once(database):
    ada, maria, leaver = [await conversation(database, name, "a") for name in ("ada", "maria", "leaver")]
    rows = [
        *(row(ada, f"tied{number}", "ada", ("manager",), 5) for number in range(3)),
        # These are newer, and pass the query, but nobody decides their own request by a role.
        *(row(maria, f"asked{number}", "maria", ("manager",), 9) for number in range(3)),
        row(maria, "own", "maria", (), 1),
        row(ada, "open", "ada", ("manager",), None),
        row(ada, "adas", "ada", (), 7),
        row(ada, "auditors", "ada", ("auditor",), 7),
        row(leaver, "erased", "leaver", ("manager",), 8),
    ]
    await database.write(lambda connection: connection.execute(insert(waits), rows).close())
    await database.write(erasures.order, Journal(), leaver)

    pages = [await database.read(decisions.closed_for, MARIA, after, 2) for after in ("", "tied1", "own")]

    assert [[each.wait.id for each in page] for page in pages] == [["tied2", "tied1"], ["tied0", "own"], []]
