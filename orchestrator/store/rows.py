"""Inserts several rows with one statement. A driver's `executemany` sends one for each row."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Table

BATCH = 50
"""How many rows one statement takes. Each number of rows is a statement that the database has to prepare."""


def insert_all(
    connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]], tail: str = ""
) -> None:
    """The rows have the same keys, and values that need no conversion."""
    mark = "?" if connection.dialect.paramstyle == "qmark" else "%s"
    for start in range(0, len(rows), BATCH):
        names, batch = [*rows[0]], rows[start : start + BATCH]
        marks = ", ".join([f"({', '.join([mark] * len(names))})"] * len(batch))
        values = tuple(row[name] for row in batch for name in names)
        connection.exec_driver_sql(
            f"INSERT INTO {table.name} ({', '.join(names)}) VALUES {marks} {tail}", values
        )
