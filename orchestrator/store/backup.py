"""A snapshot of a SQLite store, taken while it serves, and the generated keys that open it."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import URL

from orchestrator.errors import SetupError
from orchestrator.store.introspection import existing_file, explained


def back_up(url: URL, data_dir: Path, file: Path) -> Path | None:
    """Write the backup, and return its keys' folder if any. `file` appears last, whole and private."""
    store, keys_folder = existing_file(url), Path(f"{file}.keys")
    with explained(f"Cannot back up {store} to {file}", "No backup was made."):
        for path in (file, keys_folder):
            if os.path.lexists(path):
                raise SetupError(f"{path} exists, and a backup replaces nothing. Name a new file.")
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".backup-") as scratch:
            temporary, temporary_keys = Path(scratch, "store").absolute(), Path(scratch, "keys")
            # Before and after, since `rotate-key` may make one key and delete another meanwhile.
            keys = _keys(data_dir)
            _snapshot(store, temporary)
            if keys := keys | _keys(data_dir):
                temporary_keys.mkdir(mode=0o700)
                for name, key in keys.items():
                    (temporary_keys / name).write_bytes(key)
                    _protect_and_sync(temporary_keys / name)
                _sync(temporary_keys)
                temporary_keys.rename(keys_folder)
            temporary.rename(file)
        _sync(file.parent)
    return keys_folder if keys else None


def _snapshot(store: Path, temporary: Path) -> None:
    # One read transaction, which in WAL mode holds up no writer. The result needs no `-wal` file.
    with closing(sqlite3.connect(store, timeout=20)) as source:
        source.execute("VACUUM INTO ?", [str(temporary)])
    with closing(sqlite3.connect(temporary)) as copy:
        if (result := copy.execute("PRAGMA quick_check").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(result)
    _protect_and_sync(temporary)


def _keys(data_dir: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in data_dir.glob("*.key")}


def _protect_and_sync(file: Path) -> None:
    file.chmod(0o600)
    _sync(file)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
