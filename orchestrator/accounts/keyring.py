"""Authenticated encryption (AES-256-GCM). A value opens only under the names that it was sealed for."""

import base64
import hashlib
import json
import os
from pathlib import Path

from orchestrator.errors import RequestError, SetupError
from orchestrator.keys import generated_key
from orchestrator.settings.accounts import AccountSettings

KEY_BYTES = 32
NONCE_BYTES = 12
NO_KEY = "No account can be linked until the operator sets IDENTITY_LINK_ENCRYPTION_KEY."
_FILE = "link-encryption"


class Unreadable(RequestError):
    status = 500
    code = "credential_unreadable"


class Keyring:
    """The encryption keys. Generated ones are numbered files, read at each use to follow a rotation."""

    def __init__(self, settings: AccountSettings, data_dir: Path, *, local: bool) -> None:
        given, others = settings.identity_link_encryption_key, settings.identity_link_decryption_keys
        self._given = _parse("IDENTITY_LINK_ENCRYPTION_KEY", given.get_secret_value()) if given else None
        listed = others.get_secret_value().replace(",", " ").split() if others else []
        known = [_parse("IDENTITY_LINK_DECRYPTION_KEYS", text) for text in listed]
        self._configured = {_id(key): key for key in (*known, self._given) if key}
        self._folder = data_dir
        self.generates = local and given is None
        self.can_seal = local or given is not None

    def seal(self, text: str, *names: str) -> str:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        key, nonce = self._current(), os.urandom(NONCE_BYTES)
        sealed = AESGCM(key).encrypt(nonce, text.encode(), json.dumps(names).encode())
        return f"{_id(key)}.{base64.b64encode(nonce + sealed).decode()}"

    def open(self, sealed: str, *names: str) -> str:
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        key_id, _, body = sealed.partition(".")
        key = self._configured.get(key_id) or {_id(key): key for key in self._generated()}.get(key_id)
        if key is None:
            raise Unreadable(
                "A stored credential was encrypted with a key that this service does not have. "
                "The operator must add that key to IDENTITY_LINK_DECRYPTION_KEYS."
            )
        try:
            data = base64.b64decode(body)
            opened = AESGCM(key).decrypt(data[:NONCE_BYTES], data[NONCE_BYTES:], json.dumps(names).encode())
        except (InvalidTag, ValueError):
            raise Unreadable("A stored credential has been altered or damaged. Link it again.") from None
        return opened.decode()

    def current_prefix(self) -> str:
        """The prefix of every value that the current key has sealed."""
        return f"{_id(self._current())}."

    def generate(self) -> bytes:
        return generated_key(self._folder, f"{_FILE}-{max(self._files(), default=0) + 1}")

    def forget_old_files(self) -> None:
        files = list(self._files().values())
        for path in files[:-1] if self.generates else files:
            path.unlink()

    def _current(self) -> bytes:
        if not self.can_seal:
            raise RequestError(NO_KEY, code="misconfigured", status=503)
        return self._given or next(reversed(self._generated()), None) or self.generate()

    def _generated(self) -> list[bytes]:
        return [generated_key(self._folder, path.stem) for path in self._files().values()]

    def _files(self) -> dict[int, Path]:
        """The generated keys' files by number, oldest first."""
        numbered = ((path.stem.rpartition("-")[2], path) for path in self._folder.glob(f"{_FILE}-*.key"))
        return dict(sorted((int(number), path) for number, path in numbered if number.isdecimal()))


def _id(key: bytes) -> str:
    return hashlib.sha256(b"key id " + key).hexdigest()[:12]


def _parse(setting: str, text: str) -> bytes:
    text = text.strip()
    try:
        if len(text) == 2 * KEY_BYTES:
            key = bytes.fromhex(text)
        else:
            key = base64.b64decode(text.rstrip("=") + "=", altchars=b"-_", validate=True)
    except ValueError:
        key = b""
    if len(key) != KEY_BYTES:
        raise SetupError(f"{setting}: a key is 32 bytes, in hex or base64. Make one: openssl rand -hex 32")
    return key
