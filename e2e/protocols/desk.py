"""The support desk's refund, which every protocol's own client must get through."""

import sqlite3
from contextlib import closing

from e2e.harness.replies import Call, asking_for

SUPPORT_DESK = {"AGENT_CATALOG": None}
"""The `env` of a stack that serves the example."""
REFUND = {"order_id": "A-4002", "amount": 120}
"""The grinder of the first customer to call. Above $50, a manager must approve."""
ASK_FOR_REFUND = asking_for(Call("issue-credit", **REFUND))


def approve(stack) -> str:
    """Approve the one open call, as the manager. Gives the id of the turn that carries it out."""
    [approval] = stack.manager.get("/approvals")["data"]
    assert (approval["tool"], approval["input"]) == ("issue-credit", REFUND)
    decided = stack.manager.http.post(f"/approvals/{approval['id']}", json={"approve": True})
    return decided.raise_for_status().json()["turn_id"]


def credits(stack) -> list[float]:
    """The dollars of each credit that stands, by the shop's own book."""
    if not (book := stack.data_dir / "tools" / "orders.sqlite").exists():
        return []
    with closing(sqlite3.connect(book, timeout=30)) as db:
        return [cents / 100 for (cents,) in db.execute("SELECT cents FROM credits WHERE NOT reversed")]
