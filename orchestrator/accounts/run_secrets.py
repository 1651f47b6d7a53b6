"""The `Secrets` port: gives a run its credentials, and hides them in all that the run says.

What a run was given is kept, sealed, until the run is over. So any process can mask it, after a restart, a
refresh or an unlink. A run that is given nothing costs its own process no visit to the database.
"""

import json
import re
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Connection, delete, insert, select

from engines import clock
from engines.loop.runs import Run
from engines.loop.values import Caller
from orchestrator.accounts.gateway.client import GatewayError
from orchestrator.accounts.gateway.links import WRITE_BACK_URL, GatewayAccount, GatewayLinks
from orchestrator.accounts.keyring import Keyring, Unreadable
from orchestrator.accounts.oauth import ProviderError
from orchestrator.accounts.owners import PRINCIPAL
from orchestrator.accounts.printing import mask_own_output
from orchestrator.accounts.providers import GITHUB
from orchestrator.accounts.refreshing import Refresher
from orchestrator.accounts.vault import Vault
from orchestrator.catalog.entries import Agent, SecretEnvVar, Tool
from orchestrator.catalog.snapshot import Catalog, agent_behind
from orchestrator.masking import Masker
from orchestrator.runners.contract import Grant, LaunchRefused
from orchestrator.runners.mcp import McpTool
from orchestrator.runners.remote import RemoteRunner
from orchestrator.runners.remote.tracker import Tracker
from orchestrator.runners.table import RUNNERS
from orchestrator.store.account_tables import run_secrets
from orchestrator.store.database import Database
from orchestrator.store.tables import runs
from orchestrator.tools import running

MAX_CACHED_RUNS = 4096
MAX_CACHED_PYTHON_RUNS = 32
KEPT_SECONDS = 60
AGENTS_KEPT_SECONDS = 24 * 3600
"""How long a finished agent's secrets are kept, since it may go on talking through the tunnel."""
WITHHELD = "[withheld: the credentials of this run are not known, so they could not be masked]"
MAX_SECRET_BYTES = 100_000
_NAME = re.compile(r"(?!\.\.|\.$)[\w.-]+", re.ASCII)


@dataclass(eq=False, repr=False)
class RunSecrets:
    _database: Database
    _vault: Vault
    _refresher: Refresher
    _catalog: Callable[[], Catalog]
    _folder: Path
    _broker_logins: Sequence[str]
    """The broker's logins, which are masked too, since pod agents get them in a URL."""
    _gateway: GatewayLinks | None = None

    def __post_init__(self) -> None:
        # No run is given our token for the gateway, but one in this process can read it.
        self._always = [self._gateway.client.bearer] if self._gateway else []
        self._without_secrets = Masker(self._always)
        if self._always:
            mask_own_output(self._without_secrets)
        self._maskers: OrderedDict[str, Masker] = OrderedDict()
        self._in_process: tuple[Masker, ...] = ()

    async def reveal(self, permit: Grant, run: Run) -> dict[str, str]:
        """The run's secret variables. A missing one raises `LaunchRefused`, lest a shared one be used."""
        env = {each.name: read_secret(self._folder, each) for each in self._secret_env(permit.entry)}
        secrets, in_process = list(env.values()), _is_in_process(run)
        if permit.links or (secrets and not in_process and self._vault.keyring.can_seal):
            try:
                fetched, write_back = await self._from_gateway(permit, run)
                secrets += (value for name, value in write_back.items() if name != WRITE_BACK_URL)
                linked, secrets = await self._database.write_with_retry(
                    self._issue, permit, run, secrets, fetched
                )
            except (Unreadable, GatewayError) as error:
                raise LaunchRefused(str(error)) from None
            env |= linked | write_back
        if run.launcher == "job":
            # Its callback key has yet to be made, so its masker is built when it first speaks.
            self._maskers.pop(run.id, None)
        elif not in_process:
            self._remember(run, secrets)
        elif secrets:
            if not self._in_process:
                mask_own_output(self._mask_printed)
            self._in_process = (*self._in_process, self._remember(run, secrets))[-MAX_CACHED_PYTHON_RUNS:]
        return env

    async def refresh(self, run: Run) -> None:
        for link in run.links:
            _, credential = await self._database.read(self._vault.find, run.caller, link.provider)
            if credential:
                with suppress(Unreadable, ProviderError):  # Its next use fails, and says so.
                    await self._refresher.usable(run.caller, credential)

    async def mask(self, run: Run, text: str) -> str:
        masker = await self._masker_of(run)
        return masker(text) if masker else WITHHELD

    async def mask_piece(self, run: Run, text: str) -> tuple[str, str]:
        if (masker := await self._masker_of(run)) is None:
            return WITHHELD, ""
        # Masked first, or the cut could fall inside a whole credential.
        at = masker.unfinished_at(masked := masker(text))
        return masked[:at], masked[at:]

    def forget_finished(self, connection: Connection) -> None:
        now = clock.now()
        local = (runs.c.launcher != "agent") & (runs.c.finished_at < now - KEPT_SECONDS)
        over = local | (runs.c.finished_at < now - AGENTS_KEPT_SECONDS)
        theirs = select(runs.c.id).where(runs.c.id == run_secrets.c.run_id, over)
        connection.execute(delete(run_secrets).where(theirs.exists()))

    async def _from_gateway(
        self, permit: Grant, run: Run
    ) -> tuple[dict[str, GatewayAccount], dict[str, str]]:
        """The gateway's accounts for the links that our store lacks, and the variables that go with them."""
        fetched: dict[str, GatewayAccount] = {}
        write_back: dict[str, str] = {}
        for name in (link.provider for link in permit.links):
            if not (self._gateway and (provider := self._vault.providers.get(name)) and provider.at_gateway):
                continue
            if (await self._database.read(self._vault.find, run.caller, name))[1] is None:
                account = fetched[name] = await self._gateway.find(run.caller, name)
                write_back |= await self._gateway.write_back(account) if account.token else {}
        return fetched, write_back

    async def _masker_of(self, run: Run) -> Masker | None:
        """The run's masker, or None if it had credentials that can no longer be known."""
        if masker := self._maskers.get(run.id):
            self._maskers.move_to_end(run.id)
            return masker
        secrets, in_process = [], _is_in_process(run)
        if run.links or not in_process:
            try:
                secrets = await self._database.read(given_to, self._vault.keyring, run.id)
            except Unreadable:
                return None
        if run.links and not secrets:
            # It ended long ago, or has yet to be given any.
            return None if run.outcome else self._without_secrets
        tracked = await Tracker(self._database).get(run.id) if run.launcher == "job" else None
        if tracked and tracked.callback_key:
            secrets.append(tracked.callback_key)
        # For want of a key, these may not have been sealed.
        for variable in self._secret_env(self._catalog().entries.get(run.name)):
            with suppress(LaunchRefused):
                secrets.append(read_secret(self._folder, variable))
        return self._remember(run, secrets) if secrets or not in_process else self._without_secrets

    def _secret_env(self, called: object) -> tuple[SecretEnvVar, ...]:
        if not isinstance(called, Tool | Agent):
            return ()
        program = agent_behind(self._catalog(), called) or called
        # The kubelet resolves those of an image.
        return () if isinstance(program, RemoteRunner) and program.image else program.secret_env

    def _issue(
        self,
        connection: Connection,
        permit: Grant,
        run: Run,
        others: list[str],
        fetched: dict[str, GatewayAccount],
    ) -> tuple[dict[str, str], list[str]]:
        """The variables for the run, and everything that any attempt at it has been given."""
        env, logins = {}, {}
        for link in permit.links:
            if (account := fetched.get(link.provider)) and account.token:
                env[self._vault.providers[link.provider].env_var] = account.token
                logins[link.provider] = account.login
                continue
            if (credential := self._vault.find(connection, run.caller, link.provider)[1]) is None:
                raise LaunchRefused(f"The {link.provider} account was unlinked before the call could start.")
            token, provider = self._vault.token(credential), self._vault.providers.get(link.provider)
            if provider is None or (token.audience and token.audience != _linked_url(permit.entry)):
                raise LaunchRefused(f"The {link.provider} account is for another server, so nothing ran.")
            env[provider.env_var] = token.value
            logins[link.provider] = credential.login
        secrets = sorted({*others, *env.values(), *given_to(connection, self._vault.keyring, run.id)})
        # `orchestrator tool run` has no conversation, and no other process hears it.
        if run.conversation_id:
            sealed = self._vault.keyring.seal(json.dumps(secrets), run_secrets.name, run.id)
            connection.execute(delete(run_secrets).where(run_secrets.c.run_id == run.id))
            connection.execute(insert(run_secrets).values(run_id=run.id, sealed=sealed))
        if login := self._actor_login(connection, run.caller, logins):
            env["AGENT_ACTOR_LOGIN"] = login
        return env, secrets

    def _actor_login(
        self, connection: Connection, caller: Caller, logins: dict[str, str | None]
    ) -> str | None:
        """The login of the run's own accounts. GitHub's comes first, and a principal's is a GitHub login."""
        if known := logins.get(GITHUB) or next(filter(None, logins.values()), None):
            return known
        if logins.keys() & {GITHUB, *self._vault.shared}:
            principal = self._vault.principal(connection, caller)
            return principal and principal.removeprefix(PRINCIPAL)
        return None

    def _remember(self, run: Run, secrets: list[str]) -> Masker:
        shared = self._broker_logins if run.launcher in ("agent", "job") else ()
        masker = self._maskers[run.id] = Masker([*secrets, *shared, *self._always])
        if len(self._maskers) > MAX_CACHED_RUNS:
            self._maskers.popitem(last=False)
        return masker

    def _mask_printed(self, text: str) -> str:
        """Mask the secrets of this run and the latest ones, since a tool's thread does not know its run."""
        printing = running.get(None)
        own = self._maskers.get(printing.id) if printing else None
        for masker in filter(None, (own, *self._in_process)):
            text = masker(text)
        return text


def given_to(connection: Connection, keyring: Keyring, run_id: str) -> list[str]:
    """The secrets that any attempt at a run was given. They are forgotten soon after it ends."""
    sealed = connection.scalar(select(run_secrets.c.sealed).where(run_secrets.c.run_id == run_id))
    return list(json.loads(keyring.open(sealed, run_secrets.name, run_id))) if sealed else []


def _linked_url(entry: object) -> str | None:
    return entry.server.url if isinstance(entry, McpTool) and entry.server.is_linked else None


def _is_in_process(run: Run) -> bool:
    return all(runner.in_process for runner in RUNNERS if runner.launcher == run.launcher)


def read_secret(folder: Path, variable: SecretEnvVar) -> str:
    """Read one of a manifest's `secretEnv` from files that are laid out like mounted Secrets."""
    name, key = variable.secret_ref.name, variable.secret_ref.key
    needs = f'{variable.name} comes from the key "{key}" of the secret "{name}"'
    if not (_NAME.fullmatch(name) and _NAME.fullmatch(key)):
        raise LaunchRefused(f'{needs}, but those may hold only letters, digits, "-", "_" and ".".')
    try:
        with open(folder / name / key, "rb") as file:
            data = file.read(MAX_SECRET_BYTES + 1)
    except OSError as error:
        raise LaunchRefused(
            f"{needs}: {error.strerror}. It belongs in the file {name}/{key} of AGENT_SECRETS_DIR."
        ) from None
    if len(data) > MAX_SECRET_BYTES:
        raise LaunchRefused(f"{needs}, which is longer than {MAX_SECRET_BYTES} bytes.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise LaunchRefused(f"{needs}, which is not text. Save it as UTF-8.")
    # An editor ends a file with a line break. Only a value of several lines, such as a PEM key, needs it.
    return text.strip() if len(text.strip().splitlines()) <= 1 else text
