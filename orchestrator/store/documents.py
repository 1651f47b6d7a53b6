"""Reads one field of a stored JSON document in SQL, which each database spells in its own way."""

from sqlalchemy import JSON, ColumnElement, Connection, Text, cast, func


def field_of(connection: Connection, document: ColumnElement[str], *path: str) -> ColumnElement[str]:
    if connection.dialect.name == "sqlite":
        return func.json_extract(document, ".".join(("$", *path)), type_=Text)
    # PostgreSQL parses no document that holds a NUL anywhere.
    parsed = cast(func.replace(document, r"\u0000", r"\u0020"), JSON)
    return func.json_extract_path_text(parsed, *path, type_=Text)
