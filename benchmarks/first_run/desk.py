"""All that one request to the support desk leads to."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from orchestrator.example import EXAMPLE_DIR
from orchestrator.settings.base import only_variables
from orchestrator.testing import Harness


@dataclass(frozen=True)
class Outcome:
    answer: str
    calls: list[tuple[str, dict]]
    """Each call that the model or a sub-agent made, with its arguments."""
    paid: list[tuple[str, float]]
    """The order book's credits, as order ids and dollars."""
    waiting: list[tuple[str, float]]
    """The credits that wait for a manager."""
    letters: int
    """How many messages the outbox holds."""
    error: str | None = None


def ask(request: str, model_settings: dict[str, str]) -> Outcome:
    """Sends the request as the first of a conversation, with a new order book and no other setting."""
    with only_variables(model_settings), Harness(EXAMPLE_DIR, real_model=True, timeout=3600) as desk:
        turn, book = desk.say(request), desk.data_dir / "orders.sqlite"
        held = [wait.call.arguments for wait in turn.waits if wait.kind == "approval"]
        return Outcome(
            answer=turn.reply,
            calls=[(call.name, call.arguments) for call in turn.calls],
            paid=_rows(book, "SELECT order_id, cents / 100.0 FROM credits WHERE NOT reversed"),
            waiting=[(credit["order_id"], credit["amount"]) for credit in held],
            letters=len(_rows(book, "SELECT * FROM outbox")),
            error=turn.error,
        )


def _rows(book: Path, query: str) -> list[tuple]:
    if not book.exists():  # no tool has run
        return []
    with closing(sqlite3.connect(book)) as db:
        # A first call that is refused takes the new tables with it, as it rolls back.
        return db.execute(query).fetchall() if db.execute("SELECT * FROM sqlite_master").fetchone() else []
