"""The accounts that 0.1.0 had joined or stranded. `e2e/upgrade/record_accounts.py` tells how."""

from contextlib import closing

import pytest
from sqlalchemy import text

from e2e.accounts.account_tools import fingerprint
from e2e.accounts.support import call, linked, paste, resumed, turns, using
from e2e.harness.vouching import OPEN_WEBUI, VOUCHING, open_webui_user, sender
from e2e.upgrade.dumps import STORES, restore
from e2e.upgrade.setting import ENV, SAVED
from engines.loop.values import Caller
from orchestrator.accounts.keyring import Keyring
from orchestrator.accounts.providers import providers_from
from orchestrator.accounts.upgrading import upgrade_credentials
from orchestrator.accounts.vault import Vault
from orchestrator.settings.accounts import AccountSettings
from orchestrator.store.database import Database, parse_url
from orchestrator.store.schema import migrate

RECORDED = SAVED.with_name("joined-accounts") / "0.1.0"
PROVIDERS = "claude", "claude-remote"
GRACES = ["claude-of-grace", "claude-remote-of-grace"]
TOKENS = {
    "user alice": ["claude-of-alice"],
    "user bob": [],
    "sender team": [],
    "user carol": [],
    "user dave": ["claude-of-dave"],
    "user erin": ["claude-of-erin"],
    "sender erin": [],
    "user frank": ["second-claude-of-frank"],
    "user grace": GRACES,
    "sender grace": GRACES,
    "sender heidi": ["claude-of-heidi"],
    "user ivan": [],
    "gateway itself": ["claude-remote-of-gateway"],
}


@pytest.fixture(params=STORES)
def restored(request, new_stack):
    def restore_on(engine):
        stack = new_stack(
            engine,
            env=ENV | VOUCHING,
            manifests=[using(f"use-{name}", name) for name in PROVIDERS],
            identities=OPEN_WEBUI,
            postgres=request.param == "postgres",
            start=False,
        )
        restore(stack, RECORDED / request.param)
        return stack

    return restore_on


def test_each_keeps_what_they_linked_and_nobody_gets_anothers(restored, engine):
    stack = restored(engine).start()
    kinds = {"user": open_webui_user, "sender": sender, "gateway": lambda stack, _: stack.gateway}
    people = {who: kinds[who.split()[0]](stack, who.split()[1]) for who in TOKENS}

    for who, person in people.items():
        theirs = [name for name in linked(person) if name in PROVIDERS]
        used = [call(person, f"use-{name}")["result"].split()[0] for name in theirs]
        assert used == [*map(fingerprint, TOKENS[who])], who

    alice, bob, erin = (people[f"user {name}"] for name in ("alice", "bob", "erin"))
    sessions = [bob.get(f"/conversations/{each['session_id']}") for each in bob.get("/conversations")["data"]]
    [waiting] = [each["turns"][0] for each in sessions if each["waits"]]
    paste(alice, "claude-remote")
    paste(people["sender team"], "claude-remote")
    assert len(turns(bob, waiting)) == 1
    token = paste(bob, "claude-remote")
    assert fingerprint(token) in resumed(bob, waiting)["result"]
    assert erin.http.delete("/connections/claude").json()["linked"] is False


def caller(who):
    kind, name = who.split()
    if kind == "user":
        return Caller(f"openwebui:{name}")
    return Caller("gateway-1", ("gateway",), name if kind == "sender" else None)


async def test_without_the_key_or_the_audit_log_users_still_get_only_their_own(restored, tmp_path):
    stack = restored("langgraph")

    def vault_with(key):
        keyring = Keyring(AccountSettings(identity_link_encryption_key=key), tmp_path, local=False)
        return Vault(keyring, providers_from({}))

    vault = vault_with(ENV["IDENTITY_LINK_ENCRYPTION_KEY"])

    def tokens(connection):
        found = {who: [vault.find(connection, caller(who), name)[1] for name in PROVIDERS] for who in TOKENS}
        return {who: [vault.token(each).value for each in found[who] if each] for who in TOKENS}

    url = stack.database_url or f"sqlite:///{stack.data_dir}/orchestrator.sqlite"
    with closing(Database(parse_url(url))) as database:
        await database.write(migrate)
        await database.write(lambda each: each.execute(text("DELETE FROM audit")))
        for each in (vault_with("00" * 32), vault, vault):
            await upgrade_credentials(database, each)
        found = await database.read(tokens)

    # Nothing now says that Grace's sender linked one, or which of the gateway and Heidi linked the others.
    assert found == TOKENS | {"user grace": ["claude-of-grace"], "gateway itself": [], "sender heidi": []}
