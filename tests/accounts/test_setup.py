"""What an operator sets, and what they are told when it is wrong or missing."""

import asyncio
import base64
import json
import os
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager
from types import SimpleNamespace

import pytest
from sqlalchemy import insert

from e2e.accounts.support import using
from e2e.harness.catalog import Catalog
from engines.loop.values import Caller
from orchestrator.accounts.run_secrets import read_secret
from orchestrator.app.process import Process
from orchestrator.app.run_tool import run_tool
from orchestrator.app.services import build_services
from orchestrator.catalog.entries import SecretEnvVar, SecretRef
from orchestrator.errors import RequestError, SetupError
from orchestrator.runners.command.launcher import CommandLauncher
from orchestrator.runners.contract import LaunchRefused
from orchestrator.runners.processes.detached import Processes
from orchestrator.settings.core import CoreSettings
from orchestrator.settings.tools import ToolSettings
from orchestrator.store.tables import conversations, runs

ALICE = Caller("alice", ("customer",))
KEY = bytes(range(224, 256))


@pytest.fixture
def env(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("AGENT_", "IDENTITY_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AGENT_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("AGENT_CATALOG", str(Catalog(tmp_path / "catalog", [using("push", "github")]).folder))
    return monkeypatch.setenv


@asynccontextmanager
async def started():
    async with AsyncExitStack() as resources:
        yield await build_services(Process(CoreSettings.load(), "worker", resources))


async def test_beyond_loopback_all_but_linking_works_without_a_key(env, tmp_path):
    env("AGENT_HTTP_HOST", "0.0.0.0")
    assert (await run_tool("count", "{}", ALICE, approve=False)).ok

    refused = await run_tool("push", "{}", ALICE, approve=False)
    assert refused.code == "misconfigured" and "IDENTITY_LINK_ENCRYPTION_KEY" in refused.text
    async with started() as parts:
        with pytest.raises(RequestError, match="IDENTITY_LINK_ENCRYPTION_KEY"):
            await parts.accounts.paste(ALICE, "github", "token")
    assert not list(tmp_path.glob("data/link-*"))

    env("AGENT_LINK_PROVIDERS", '{"jira": {}}')
    with pytest.raises(SetupError, match="set IDENTITY_LINK_ENCRYPTION_KEY"):
        await run_tool("count", "{}", ALICE, approve=False)


async def test_a_key_can_be_spelt_in_any_way_and_the_wrong_one_is_an_error_and_not_an_unlink(env):
    env("IDENTITY_LINK_ENCRYPTION_KEY", KEY.hex())
    assert (await run_tool("push", "{}", ALICE, approve=False)).code == "link_required"
    async with started() as parts:
        await parts.accounts.paste(ALICE, "github", "token")

    for key in (base64.b64encode(KEY) + b"\n", base64.urlsafe_b64encode(KEY).rstrip(b"=")):
        env("IDENTITY_LINK_ENCRYPTION_KEY", key.decode())
        assert (await run_tool("push", "{}", ALICE, approve=False)).text.startswith("used:")
    env("IDENTITY_LINK_ENCRYPTION_KEY", "00" * 32)
    assert (await run_tool("push", "{}", ALICE, approve=False)).code == "credential_unreadable"


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("IDENTITY_LINK_ENCRYPTION_KEY", "hunter2", "32 bytes"),
        ("IDENTITY_LINK_DECRYPTION_KEYS", f"{KEY.hex()},hunter2", "32 bytes"),
        ("AGENT_LINK_PROVIDERS", {"jira": {"client_secret": "hunter2", "client_id": "a"}}, "token_url"),
        ("AGENT_LINK_PROVIDERS", {"jira": {"token_url": "http://jira.invalid/hunter2"}}, "https"),
        ("AGENT_LINK_PROVIDERS", {"jira": {"clientSecret": "hunter2"}}, "client_secret"),
        ("AGENT_LINK_PROVIDERS", {"jira": {"env_var": "GITHUB_TOKEN"}}, 'env_var of "github"'),
        ("AGENT_LINK_PROVIDERS", {"github": {"keyed_by": "principal"}}, "keyed_by"),
    ],
)
async def test_a_bad_setting_stops_the_start_and_is_not_repeated(env, name, value, cause):
    env(name, value if isinstance(value, str) else json.dumps(value))
    with pytest.raises(SetupError, match=f"^{name}: .*{cause}") as error:
        await run_tool("count", "{}", ALICE, approve=False)
    assert "hunter2" not in str(error.value)


def variable(name, key):
    return SecretEnvVar(name="KEY", secret_ref=SecretRef(name=name, key=key))


@pytest.mark.parametrize(
    ("saved", "value"),
    [(b"abc", "abc"), (b"\xef\xbb\xbfabc \r\n\r\n", "abc"), (b"first\nsecond\n", "first\nsecond\n")],
)
def test_a_secret_file_works_as_an_editor_saves_it(tmp_path, saved, value):
    (tmp_path / "keys").mkdir()
    (tmp_path / "keys/api").write_bytes(saved)
    assert read_secret(tmp_path, variable("keys", "api")) == value


@pytest.mark.parametrize(
    ("name", "key", "cause"),
    [("..", "outside", "only letters"), ("keys", "../../outside", "only letters"), ("keys", "wide", "UTF-8")],
)
def test_a_secret_outside_its_folder_or_not_in_utf_8_is_refused(tmp_path, name, key, cause):
    (tmp_path / "secrets/keys").mkdir(parents=True)
    (tmp_path / "outside").write_text("the service's own key")
    (tmp_path / "secrets/keys/wide").write_text("abc", encoding="utf-16")
    with pytest.raises(LaunchRefused, match=cause):
        read_secret(tmp_path / "secrets", variable(name, key))


async def test_output_left_by_a_crash_is_removed_once_its_outcome_is_stored_and_not_before(env, tmp_path):
    limits = ToolSettings(agent_tool_max_output_bytes=4096, agent_tool_stop_seconds=1)
    processes = Processes(tmp_path / "data/runs/command", limits)
    for run_id in ("stored", "awaited", "unknown"):
        processes.start(run_id, [sys.executable, "-IS", "-c", "print(1)"], cwd=None, env={}, timeout=60)
    await asyncio.gather(*map(processes.wait, processes.ids()))

    def add(connection, table, **given):
        blanks = {each.name: each.type.python_type() for each in table.c if not each.nullable}
        connection.execute(insert(table).values(blanks | given))

    async with started() as parts:
        await parts.database.write(add, conversations)
        await parts.database.write(add, runs, id="stored", finished_at=time.time())
        await parts.database.write(add, runs, id="awaited")
        given = {"database": parts.database, "settings": ToolSettings(), "data_dir": tmp_path / "data"}
        await CommandLauncher(SimpleNamespace(**given, secrets=None, bus=None, files=None)).remove_leftovers()

    assert sorted(processes.ids()) == ["awaited", "unknown"]
