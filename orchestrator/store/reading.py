"""Reads a part of what a conversation has piled up."""

from sqlalchemy import Connection, Select

MAX_READ_ROWS = 10_000
MAX_READ_CHARS = 8 * 1024 * 1024
"""The limits on what one request loads of a conversation, which can hold far more than a model reads."""


def first_bodies(
    connection: Connection, query: Select[str], most: int = MAX_READ_ROWS
) -> tuple[list[str], bool]:
    """As many of a query's texts as the limits allow, but at least one, and whether there are more."""
    bodies, size = list[str](), 0
    with connection.execute(query.limit(most + 1), execution_options={"yield_per": 10}) as rows:
        for body in rows.scalars():
            size += len(body)
            if len(bodies) == most or (bodies and size > MAX_READ_CHARS):
                return bodies, True
            bodies.append(body)
    return bodies, False
