"""Real Temporal, NATS and PostgreSQL. Each keeps its port and its data through `kill` and `start`."""

import contextlib
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from functools import cached_property
from pathlib import Path

import psutil
import psycopg

from e2e.harness.model import ScriptedModel
from e2e.harness.oauth import OAuthServer
from scripts.process import Process, free_port, listening
from scripts.servers import find, temporal_command


class Temporal(Process):
    def __init__(self, folder: Path):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        command = temporal_command(self.port, folder / "temporal.db")
        super().__init__("temporal", command, folder / "temporal.log", ready=self._serving)

    def cli(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [find("temporal"), *arguments, "--address", self.address]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    def _serving(self) -> bool:
        return listening(self.port) and self.cli("workflow", "count").returncode == 0


class Nats(Process):
    def __init__(self, folder: Path, jetstream: bool = True, max_payload: int | None = None):
        self.port = free_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        command = [find("nats-server"), "--addr", "127.0.0.1", "--port", str(self.port)]
        if jetstream:
            command += ["--jetstream", "--store_dir", folder / "nats"]
        if max_payload:
            (folder / "nats.conf").write_text(f"max_payload: {max_payload}\n")
            command += ["--config", folder / "nats.conf"]
        super().__init__("nats", command, folder / "nats.log", ready=lambda: listening(self.port))


class Postgres(Process):
    def __init__(self, folder: Path):
        self.port = free_port()
        # Not under `folder`, which the user that stands in for root may be unable to enter.
        self._data = Path(tempfile.mkdtemp(prefix="agent-orchestrator-postgres-"))
        programs, options = find("postgres").parent, {"cwd": self._data}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            options["user"] = "nobody"
            shutil.chown(self._data, "nobody")
            if subprocess.run(["test", "-x", programs / "postgres"], **options).returncode:
                programs = find("postgres", Path(tempfile.gettempdir(), "agent-orchestrator-tools")).parent
        initdb = [programs / "initdb", "-D", self._data, "-U", "postgres", "-A", "trust", "--no-sync"]
        subprocess.run([*initdb, "-E", "UTF8", "--no-locale"], check=True, stdout=subprocess.PIPE, **options)
        command = [programs / "postgres", "-D", self._data, "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        super().__init__(
            "postgres",
            [*command, "-c", "max_connections=300"],
            folder / "postgres.log",
            ready=self._accepting,
            stop_signal=signal.SIGINT,  # SIGTERM would wait for every client to leave
            **options,
        )

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def create_database(self) -> str:
        """The URL of a new, empty database."""
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def kill(self) -> None:
        """Kill the server and its backends, since a survivor would hold the shared memory."""
        if self.running:
            self.send_signal(signal.SIGSTOP)
            super().kill()

    def send_signal(self, number: int) -> None:
        """SIGSTOP, SIGCONT and SIGKILL go to the backends too."""
        if number == signal.SIGSTOP:
            super().send_signal(number)
        if self.running and number in (signal.SIGSTOP, signal.SIGCONT, signal.SIGKILL):
            for backend in psutil.Process(self.pid).children():
                with contextlib.suppress(psutil.NoSuchProcess):
                    backend.send_signal(number)
        super().send_signal(number)

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        shutil.rmtree(self._data, ignore_errors=True)

    def _accepting(self) -> bool:
        try:
            psycopg.connect(self.url(), connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True


class PgBouncer(Process):
    """A pooler in transaction mode, with fewer sessions than its clients have connections."""

    def __init__(self, folder: Path, postgres: Postgres):
        self.port, program = free_port(), find("pgbouncer")
        (users := folder / "pgbouncer-users.txt").write_text('"postgres" ""\n')
        (config := folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = {users}\n"
            "pool_mode = transaction\ndefault_pool_size = 5\nserver_round_robin = 1\n"
        )
        libraries = os.pathsep.join(map(str, program.parent.parent.glob("lib/*-linux-*")))
        command = [program, *(["--user", "nobody"] if os.geteuid() == 0 else []), config]
        env = {"LD_LIBRARY_PATH": libraries}
        super().__init__("pgbouncer", command, folder / "pgbouncer.log", ready=self._listening, env=env)

    def _listening(self) -> bool:
        return listening(self.port)


class Servers(contextlib.ExitStack):
    """The servers that stacks share. Each starts on first use, and all stop on exit."""

    def __init__(self, folder: Path):
        super().__init__()
        self.folder = folder

    @cached_property
    def model(self) -> ScriptedModel:
        return self.enter_context(ScriptedModel())

    @cached_property
    def temporal(self) -> Temporal:
        return self.enter_context(Temporal(self.folder))

    @cached_property
    def nats(self) -> Nats:
        return self.enter_context(Nats(self.folder))

    @cached_property
    def postgres(self) -> Postgres:
        return self.enter_context(Postgres(self.folder))

    @cached_property
    def oauth(self) -> OAuthServer:
        return self.enter_context(OAuthServer(self.folder))
