"""Keys that are generated on first use, and kept in the data folder."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


def generated_key(data_dir: Path, name: str) -> bytes:
    path = data_dir / f"{name}.key"
    if not path.exists():
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=data_dir) as temporary:
            temporary.write(secrets.token_hex(32))
            temporary.flush()
            os.fsync(temporary.fileno())
            # A link appears whole or not at all, and the first of two processes wins.
            with suppress(FileExistsError):
                os.link(temporary.name, path)
    return bytes.fromhex(path.read_text())
