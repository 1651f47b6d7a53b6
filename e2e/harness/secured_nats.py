"""Real NATS servers that want credentials, each with the folder that a client needs."""

import base64
import json
import os
import time
from pathlib import Path

import nkeys
import trustme

from e2e.harness.services import Nats
from e2e.harness.waiting import unique


class SecuredNats(Nats):
    """Call one or more of the `want_` methods or `configure`, and then start it."""

    def __init__(self, folder: Path):
        super().__init__(folder)
        self.credentials, self._config = folder / "credentials", folder / "secured.conf"
        self.credentials.mkdir()
        self.command = [*self.command, "--config", self._config]
        self._settings = {}

    def configure(self, **settings):
        self._settings |= settings
        self._config.write_text(json.dumps(self._settings, indent=1, default=str))
        return self

    def configure_from(self, text: str, **env: str):
        """A whole file in NATS's own format, and the variables that it reads."""
        self._config.write_text(text)
        self.command = ["env", *(f"{name}={value}" for name, value in env.items()), *self.command]
        return self

    def want_password(self, password: str, **user):
        return self.configure(authorization={"users": [{"user": "service", "password": password, **user}]})

    def want_nkey(self):
        user = _key(nkeys.PREFIX_BYTE_USER)
        (self.credentials / "user.nk").write_bytes(user.seed + b"\n")
        return self.configure(authorization={"users": [{"nkey": user.public_key.decode()}]})

    def want_certificate(self):
        authority, folder = trustme.CA(), self.credentials
        authority.cert_pem.write_to_path(folder / "ca.crt")
        client, server = authority.issue_cert("client.example"), folder.parent / "server.pem"
        client.cert_chain_pems[0].write_to_path(folder / "tls.crt")
        client.private_key_pem.write_to_path(folder / "tls.key")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(server)
        tls = {"cert_file": server, "key_file": server, "ca_file": folder / "ca.crt", "verify": True}
        return self.configure(tls=tls | {"timeout": 20})

    def want_creds_file(self, **limits):
        """Operator mode. `limits` are the account's."""
        operator = _key(nkeys.PREFIX_BYTE_OPERATOR)
        system, account, user = map(_key, (*[nkeys.PREFIX_BYTE_ACCOUNT] * 2, nkeys.PREFIX_BYTE_USER))
        unlimited = dict.fromkeys(("subs", "data", "payload"), -1)
        jetstream = dict.fromkeys(("conn", "disk_storage", "streams", "consumer"), -1)
        accounts = {
            system.public_key.decode(): _jwt(operator, system, "account"),
            account.public_key.decode(): _jwt(
                operator, account, "account", limits=unlimited | jetstream | limits
            ),
        }
        sections = {
            "NATS USER JWT": _jwt(account, user, "user", **unlimited),
            "USER NKEY SEED": user.seed.decode(),
        }
        text = "\n".join(
            f"-----BEGIN {name}-----\n{body}\n------END {name}------\n" for name, body in sections.items()
        )
        (self.credentials / "user.creds").write_text(text)
        return self.configure(
            operator=_jwt(operator, operator, "operator"),
            system_account=system.public_key.decode(),
            resolver="MEMORY",
            resolver_preload=accounts,
        )


def _key(kind: int) -> nkeys.KeyPair:
    return nkeys.from_seed(nkeys.encode_seed(os.urandom(32), kind))


def _jwt(issuer: nkeys.KeyPair, subject: nkeys.KeyPair, kind: str, **claims) -> str:
    def encode(data: bytes) -> bytes:
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    names = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode(), "jti": unique()}
    body = {**names, "iat": int(time.time()), "nats": {"type": kind, "version": 2, **claims}}
    signed = b".".join(
        encode(json.dumps(part).encode()) for part in ({"typ": "JWT", "alg": "ed25519-nkey"}, body)
    )
    return (signed + b"." + encode(issuer.sign(signed))).decode()
