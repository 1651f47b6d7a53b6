"""Servers whose certificates come from a private authority."""

import asyncio
import contextlib
import os
import re
import shutil
import ssl
from pathlib import Path
from unittest.mock import patch

import trustme

from e2e.harness.proxy import Proxy
from e2e.harness.services import Postgres
from orchestrator.settings import certificates


class TlsFront(Proxy):
    """Serves a loopback port over TLS, and notes what its clients made of the certificate.

    With no `target`, it is an HTTPS proxy that tunnels to the loopback ports in `tunnels`.
    """

    def __init__(self, authority: trustme.CA, target: int | None = None):
        super().__init__(target)
        self.url = f"https://127.0.0.1:{self.port}"
        self.outcomes: set[str] = set()
        """`trusted` once a client has sent a request, and `refused` once one has left without."""
        self.tunnels: dict[int, bool] = {}
        """Whether each port has been asked for."""
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(self._tls)

    async def _serve(self, reader, writer) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            try:
                await writer.start_tls(self._tls)
                head = await reader.readuntil(b"\r\n\r\n")
            except (OSError, EOFError):
                self.outcomes.add("refused")
                return
            self.outcomes.add("trusted")
            if (port := self._target) is None:
                host, _, asked = head.split()[1].decode().partition(":")
                if host != "127.0.0.1" or (port := int(asked)) not in self.tunnels:
                    return
                self.tunnels[port], head = True, b""
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            from_target, to_target = await asyncio.open_connection("127.0.0.1", port)
            to_target.write(head)
            await asyncio.gather(_pump(reader, to_target), _pump(from_target, writer))


async def _pump(reader, writer) -> None:
    with contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(data)


class TlsPostgres(Postgres):
    def __init__(self, folder: Path, authority: trustme.CA):
        super().__init__(folder)
        pair = self._data / "server.pem"
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pair)
        pair.chmod(0o600)
        shutil.chown(pair, self._data.stat().st_uid)
        self.command = [*self.command, "--ssl=on", f"--ssl_cert_file={pair}", f"--ssl_key_file={pair}"]


@contextlib.contextmanager
def trusting(file: Path, data_dir: Path, **variables: str):
    """This process as if it had started with that AGENT_CA_FILE, and with only these other authorities."""
    kept = {name: value for name, value in os.environ.items() if not re.search("SSL|_CA_", name)}
    with patch.dict(os.environ, kept | variables, clear=True), patch.dict(certificates.in_force):
        certificates.trust(file, data_dir)
        yield
