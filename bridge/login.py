"""How a process proves itself to NATS: by the URL's password or token, or by the files in one folder."""

import re
import ssl
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import nkeys  # type: ignore[import-untyped]
from nats.aio.client import RawCredentials
from nats.errors import Error as NatsError

from bridge.protocol import CREDENTIALS_DIR

_JWT = re.compile(r"BEGIN NATS USER JWT-+\s+([\w.-]+)\s")
_SEED = re.compile(r"\bSU[A-Z2-7]{56}\b")


class BadCredentials(NatsError):
    """The folder cannot be used. The text never quotes a file."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{CREDENTIALS_DIR}: {cause}")


@dataclass(frozen=True, slots=True)
class Server:
    address: str
    """The URL without its password."""
    login: dict[str, str] = field(repr=False)


def servers_in(urls: str) -> Iterator[Server]:
    """Each server to try. One whose password has a `%` comes twice: decoded, and then as it is written."""
    for url in urls.split(","):
        scheme, separator, rest = url.strip().rpartition("://")
        userinfo, _, host = rest.rpartition("@")
        user, colon, password = userinfo.partition(":")
        written = {"user": user, "password": password} if colon else {"token": user} if user else {}
        decoded = {name: unquote(value) for name, value in written.items()}
        for login in [decoded] if decoded == written else [decoded, written]:
            yield Server(scheme + separator + host, login)


def read_credentials(folder: Path | None) -> dict[str, Any]:
    """The client's options. They are read for each connection, so renewed files need no restart."""
    if folder is None:
        return {}
    try:
        options = _user(folder) | _tls(folder)
    except OSError as error:
        raise BadCredentials(f"cannot read {error.filename or folder}: {error.strerror}") from None
    if not options:
        raise BadCredentials(f"{folder} has no *.creds, *.nk, ca.crt or tls.crt")
    return options


def _user(folder: Path) -> dict[str, Any]:
    files = sorted(path for path in folder.iterdir() if path.suffix in (".creds", ".nk"))
    if len(files) > 1:
        raise BadCredentials(f"{folder} has both {files[0].name} and {files[1].name}, so keep one")
    if not files:
        return {}
    text = files[0].read_text(errors="replace")
    try:
        seed = _SEED.findall(text)[-1]
        nkeys.from_seed(bytearray(seed.encode()))
    except (IndexError, nkeys.NkeysError):
        raise BadCredentials(f"{files[0]} has no user's NKey seed") from None
    if files[0].suffix == ".nk":
        return {"nkeys_seed_str": seed}
    if not (jwt := _JWT.search(text)):
        raise BadCredentials(f"{files[0]} has no user's JWT")
    # Written anew, since the library's reader hangs on a file without a JWT and misreads Windows' line ends.
    return {
        "user_credentials": RawCredentials(f"BEGIN NATS USER JWT\n{jwt[1]}\nBEGIN USER NKEY SEED\n{seed}\n")
    }


def _tls(folder: Path) -> dict[str, Any]:
    authority, certificate, key = (folder / name for name in ("ca.crt", "tls.crt", "tls.key"))
    if not any(path.exists() for path in (authority, certificate, key)):
        return {}
    try:
        context = ssl.create_default_context(cafile=authority if authority.exists() else None)
    except ssl.SSLError:
        raise BadCredentials(f"{authority} is not a PEM certificate") from None
    # Python 3.13 is strict by default, and refuses many private authorities that other clients take.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if certificate.exists() or key.exists():
        try:
            context.load_cert_chain(certificate, key, password="")
        except (ssl.SSLError, FileNotFoundError):
            raise BadCredentials(f"{certificate} and {key} are not a certificate and its plain key") from None
    return {"tls": context}
