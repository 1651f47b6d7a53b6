"""The shop's records, in SQLite. A book is opened for one customer, and shows nobody else's orders."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

SCHEMA = """
CREATE TABLE IF NOT EXISTS customers (number INTEGER PRIMARY KEY, subject TEXT NOT NULL UNIQUE);
CREATE TABLE IF NOT EXISTS orders (
    id TEXT PRIMARY KEY, subject TEXT NOT NULL, item TEXT NOT NULL, cents INTEGER NOT NULL,
    status TEXT NOT NULL, tracking TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS credits (
    number INTEGER PRIMARY KEY, run_id TEXT NOT NULL UNIQUE, order_id TEXT NOT NULL,
    cents INTEGER NOT NULL, reason TEXT NOT NULL, reversed INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS outbox (run_id TEXT PRIMARY KEY, order_id TEXT NOT NULL, message TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS orders_by_subject ON orders (subject);
CREATE INDEX IF NOT EXISTS credits_by_order ON credits (order_id);
"""
SAMPLE_ORDERS = (
    ("Enamel mug, set of two", 2400, "delivered", "Left at the front door."),
    ("Espresso grinder", 18000, "delayed", "Held at the depot with a torn label, and due in three days."),
    ("Pour-over kettle", 6450, "packing", "Will ship tomorrow."),
)
IN_WORDS = {"delivered": "has been delivered", "delayed": "is delayed", "packing": "is still being packed"}
# Numbered first, so that their order ids are the same on every machine: A-1001, A-2001 and A-3001 onwards.
LOCAL_SUBJECTS = ("customer", "gateway", "manager")


class Refused(Exception):
    """The shop will not do this. The model reads the message."""


class OrderBook:
    def __init__(self, db: sqlite3.Connection, subject: str) -> None:
        self._db = db
        self._subject = subject

    def orders(self) -> list[dict[str, Any]]:
        rows = self._db.execute("SELECT * FROM orders WHERE subject = ? ORDER BY id", [self._subject])
        return [{"summary": _in_words(row), **_order(row)} for row in rows]

    def order(self, id_or_item: str) -> dict[str, Any]:
        order = self._own(self._id_of_item(id_or_item) or id_or_item)
        credits = self._db.execute("SELECT * FROM credits WHERE order_id = ?", [order["id"]])
        left = self._refundable(order)
        refunded = f"${(order['cents'] - left) / 100:.2f}" if left < order["cents"] else "Nothing"
        return {
            "summary": f"{_in_words(order)} {refunded} has been refunded.",
            **_order(order),
            "tracking": order["tracking"],
            "credits": [_credit(row) for row in credits],
            "refundable": left / 100,
        }

    def issue_credit(self, run_id: str, order_id: str, amount: float, reason: str) -> dict[str, Any]:
        order, cents = self._own(order_id), round(Decimal(str(amount)) * 100)
        this_run = "SELECT * FROM credits WHERE run_id = ?"
        if not self._db.execute(this_run, [run_id]).fetchone():
            left = self._refundable(order)
            if not 0 < cents <= left:
                raise Refused(
                    f"${amount:.2f} cannot be refunded: ${left / 100:.2f} is left on {order['id']}."
                )
            self._db.execute(
                "INSERT INTO credits (run_id, order_id, cents, reason) VALUES (?, ?, ?, ?)",
                [run_id, order["id"], cents, reason],
            )
        credit = _credit(self._db.execute(this_run, [run_id]).fetchone())
        summary = f"Your refund of ${credit['amount']:.2f} for order {credit['order_id']} has been issued."
        return credit | {"summary": summary}

    def reverse_credit(self, credit_id: str) -> dict[str, Any]:
        credit = self._db.execute(
            "UPDATE credits SET reversed = 1 WHERE number = ? "
            "AND order_id IN (SELECT id FROM orders WHERE subject = ?) RETURNING *",
            [credit_id.removeprefix("CR-"), self._subject],
        ).fetchone()
        if not credit:
            raise Refused(f"This customer has no credit {credit_id}.")
        return _credit(credit)

    def write(self, run_id: str, order_id: str, message: str) -> None:
        order = self._own(order_id)
        self._db.execute("INSERT OR IGNORE INTO outbox VALUES (?, ?, ?)", [run_id, order["id"], message])

    def _id_of_item(self, name: str) -> str | None:
        """The order whose item is named, if there is just one. "Enamel mug, set of two" is a mug."""
        words = {word.removesuffix("s") for word in re.findall(r"[a-z]+", name.lower())}
        found = [
            each["order_id"] for each in self.orders() if each["item"].split(",")[0].split()[-1] in words
        ]
        return found[0] if len(found) == 1 else None

    def _own(self, order_id: str) -> sqlite3.Row:
        order: sqlite3.Row | None = self._db.execute(
            "SELECT * FROM orders WHERE id = ? AND subject = ?", [order_id.strip().upper(), self._subject]
        ).fetchone()
        if not order:
            # The same words for another's order as for none, so that ids cannot be probed.
            own = ", ".join(order["order_id"] for order in self.orders())
            raise Refused(f"This customer has no order {order_id}. Their orders are {own}.")
        return order

    def _refundable(self, order: sqlite3.Row) -> int:
        paid = "SELECT total(cents) FROM credits WHERE order_id = ? AND NOT reversed"
        return int(order["cents"] - self._db.execute(paid, [order["id"]]).fetchone()[0])


@contextmanager
def open_book(data_dir: Path | str, subject: str) -> Iterator[OrderBook]:
    """Open a book for one transaction. It takes the write lock at once, so no two credits see one balance."""
    with closing(sqlite3.connect(Path(data_dir, "orders.sqlite"), timeout=30)) as db, db:
        db.row_factory = sqlite3.Row
        db.executescript(f"BEGIN IMMEDIATE; {SCHEMA}")
        for customer in (*LOCAL_SUBJECTS, subject):
            _welcome(db, customer)
        yield OrderBook(db, subject)


def _welcome(db: sqlite3.Connection, subject: str) -> None:
    """Give a new customer some orders to ask about."""
    added = db.execute("INSERT OR IGNORE INTO customers (subject) VALUES (?)", [subject])
    if added.rowcount:
        db.executemany(
            "INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?)",
            [(f"A-{added.lastrowid}{n:03}", subject, *order) for n, order in enumerate(SAMPLE_ORDERS, 1)],
        )


def _in_words(row: sqlite3.Row) -> str:
    """An order as a sentence, because a small model misreads bare fields but quotes faithfully."""
    order = f"{row['id']} ({row['item']}, ${row['cents'] / 100:.2f})"
    return f"Your order {order} {IN_WORDS[row['status']]}, and {row['tracking'].lower()}"


def _order(row: sqlite3.Row) -> dict[str, Any]:
    return {
        "order_id": row["id"],
        "item": row["item"],
        "total": row["cents"] / 100,
        "status": row["status"],
    }


def _credit(row: sqlite3.Row) -> dict[str, Any]:
    return {
        "credit_id": f"CR-{row['number']}",
        "order_id": row["order_id"],
        "amount": row["cents"] / 100,
        "status": "reversed" if row["reversed"] else "paid",
    }
