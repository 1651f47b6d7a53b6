"""Makes every library in this process, and every program that it starts, trust AGENT_CA_FILE as well.

Libraries have no common way to add an authority, but each reads a variable that names all that it trusts.
So each such variable is pointed at a copy of what it stood for, with the private authorities added.
"""

import hashlib
import os
import re
import ssl
import tempfile
from base64 import b64decode
from pathlib import Path

import certifi

from orchestrator.errors import SetupError

PRIVATE = "AGENT_CA_FILE"
BUNDLE = "SSL_CERT_FILE"
_REPLACED = {
    BUNDLE: "SSL_CERT_DIR",  # Python's ssl, httpx, libpq, Temporal's core, Go and curl
    "REQUESTS_CA_BUNDLE": "CURL_CA_BUNDLE",  # requests and botocore
    "GIT_SSL_CAINFO": "",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH": "",
}
"""These stand for the public authorities if unset. Each hides the variable beside it once it is set."""
_ONLY_IF_SET = ("AWS_CA_BUNDLE", "CURL_CA_BUNDLE")
"""Unless these are set, their readers go by a variable above."""
_COLLECTORS = ("OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE", "OTEL_EXPORTER_OTLP_CERTIFICATE")
"""The trace exporter uses requests, which ignores these once REQUESTS_CA_BUNDLE is set."""
_ADDED = "NODE_EXTRA_CA_CERTS"
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----([^-]*)(-----END CERTIFICATE-----)?")

in_force: dict[str, str] = {}
"""The variables that `trust` has made, for child processes. `PRIVATE` names the private authorities alone."""


def read_authorities(file: Path) -> bytes:
    """A file's certificates as plain PEM, without any key or text around them. Raises ValueError."""
    if "-----BEGIN" in str(file):
        raise ValueError("this is a certificate or a key, and not the name of a file")
    try:
        # Without its zero bytes, a file that Windows saved as UTF-16 is ASCII too.
        blocks = _CERTIFICATE.findall(file.read_bytes().replace(b"\0", b""))
    except OSError as error:
        raise ValueError(f"cannot read {file}: {error.strerror}") from None
    if not blocks:
        raise ValueError(f"{file} has no PEM certificate. If it is DER, convert it with `openssl x509`")
    found = []
    for number, (body, end) in enumerate(blocks, 1):
        try:
            der = b64decode(body) if end else b""
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=der)
        except (ValueError, ssl.SSLError):
            raise ValueError(f"certificate {number} in {file} is damaged or cut short") from None
        found.append(ssl.DER_cert_to_PEM_cert(der))
    return "".join(found).encode()


def trust(file: Path, data_dir: Path) -> None:
    """Call this before any client is made. The files stay, since a command can outlive this process."""
    private, given = read_authorities(file), os.environ
    bases = {name: given.get(name) or given.get(hidden) or _public() for name, hidden in _REPLACED.items()}
    bases["REQUESTS_CA_BUNDLE"] += "".join(os.pathsep + given.get(name, "") for name in _COLLECTORS)
    bases |= {name: given[name] for name in _ONLY_IF_SET if given.get(name)}
    bases |= {_ADDED: given.get(_ADDED, ""), PRIVATE: ""}
    bundles = {name: _certificates_in(base) + private for name, base in bases.items()}
    try:
        in_force.update(_save(bundles, data_dir))
    except OSError:
        try:
            in_force.update(_save(bundles, Path(tempfile.mkdtemp(prefix="agent-orchestrator-"))))
        except OSError:
            raise SetupError(f"{PRIVATE} needs a folder to write in. Set AGENT_DATA_DIR or TMPDIR.") from None
    os.environ.update({name: path for name, path in in_force.items() if name != PRIVATE})


def _public() -> str:
    """certifi's authorities and the system's, since some libraries go by one and some by the other."""
    system = ssl.get_default_verify_paths()
    own = system.openssl_cafile if os.path.isfile(system.openssl_cafile) else system.openssl_capath
    return os.pathsep.join([certifi.where(), own])


def _certificates_in(places: str) -> bytes:
    """The PEM in some files and OpenSSL folders. Like OpenSSL, it passes over one that it cannot read."""
    blocks: list[bytes] = []
    for place in map(Path, filter(None, places.split(os.pathsep))):
        for file in sorted(place.glob("????????.[0-9]")) if place.is_dir() else [place]:
            if os.access(file, os.R_OK):
                blocks += re.findall(rb"(?s)-----BEGIN .*?-----END [^-]*-----", file.read_bytes())
    # Each once, since most are in both of the public lists, and every client parses them all.
    return b"".join(block + b"\n" for block in dict.fromkeys(blocks))


def _save(bundles: dict[str, bytes], parent: Path) -> dict[str, str]:
    """Each is named after its content, so processes with other settings can share the folder."""
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder := parent / "certificates").mkdir(mode=0o700, exist_ok=True)
    paths = {text: folder / f"{hashlib.sha256(text).hexdigest()[:16]}.pem" for text in bundles.values()}
    for text, path in paths.items():
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
            draft.write(text)
        os.replace(draft.name, path)
    return {name: str(paths[text]) for name, text in bundles.items()}
