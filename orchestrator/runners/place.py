"""Names the disk that holds this process's runs, and the folder on it that tools share."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


def place_of(data_dir: Path) -> str:
    path = data_dir / "place"
    if not path.exists():
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A link appears whole or not at all, and the first of two starting processes wins.
        with tempfile.NamedTemporaryFile("w", dir=data_dir) as draft, suppress(FileExistsError):
            draft.write(secrets.token_hex(16))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()


def tool_data_dir(data_dir: Path) -> Path:
    path = data_dir.absolute() / "tools"
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path
