"""Keys that are generated on first use and kept in the data folder, and what is derived from a secret."""

import hashlib
import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


def generated_key(data_dir: Path, name: str) -> bytes:
    return bytes.fromhex(random_file(data_dir / f"{name}.key", 32))


def random_file(path: Path, size: int) -> str:
    """The text of a file, which is first made of `size` random bytes, in hex, if it does not exist."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A link appears whole or not at all, and the first of two processes wins.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_hex(size))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text()


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def derived(secret: str, purpose: str) -> str:
    return hmac.digest(secret.encode(), purpose.encode(), "sha256").hex()
