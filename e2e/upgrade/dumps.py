"""A stopped stack's store, to and from SQL text."""

import contextlib
import re
import sqlite3
import subprocess
from collections.abc import Iterator
from pathlib import Path

from e2e.harness.stack import Stack
from scripts.servers import find

STORES = ("sqlite", "postgres")
FTS5_LINE = re.compile(r"(CREATE TABLE|INSERT INTO) (sqlite_master|.search_words(?!_state))")


def dump(stack: Stack) -> dict[str, str]:
    """By file name."""
    if stack.database_url:
        # The key is random unless it is given.
        text = _postgres("pg_dump", "--no-owner", "--restrict-key=saved", stack.database_url)
        return {"orchestrator.sql": re.sub(r"^(--.*)?\n", "", text, flags=re.MULTILINE).rstrip()}
    with _sqlite(stack, "orchestrator") as database:
        return {"orchestrator.sql": "\n".join(_restorable(database))}


def _restorable(database: sqlite3.Connection) -> Iterator[str]:
    """Python's dump of an FTS5 table cannot be restored. So the table is made empty, to be filled again."""
    yield from (line for line in database.iterdump() if not FTS5_LINE.match(line))
    for (create,) in database.execute("SELECT sql FROM sqlite_master WHERE name = 'search_words'"):
        yield f"{create};"
        yield "INSERT INTO search_words (rowid, words) SELECT id, words FROM search_entries;"
        yield "UPDATE search_words_state SET copied_through = NULL;"


def restore(stack: Stack, folder: Path) -> None:
    if stack.database_url:
        script = folder / "orchestrator.sql"
        _postgres("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", f"--file={script}", stack.database_url)
        return
    stack.data_dir.mkdir()
    # 0.1.0 also left a file of checkpoints.
    for script in folder.glob("*.sql"):
        with _sqlite(stack, script.stem) as database:
            database.executescript(script.read_text())


def _sqlite(stack: Stack, name: str) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(stack.data_dir / f"{name}.sqlite"))


def _postgres(program: str, *arguments: str) -> str:
    return subprocess.check_output([find("postgres").with_name(program), *arguments], text=True)
