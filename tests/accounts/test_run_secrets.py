"""What a run was given is masked by any process, and however the run cuts it up."""

from contextlib import closing
from types import SimpleNamespace

import pytest
from sqlalchemy import insert

from e2e.accounts.support import from_secret
from engines.loop.gate import Effect, Permit
from engines.loop.runs import Run
from engines.loop.values import Caller
from orchestrator.accounts.keyring import Keyring
from orchestrator.accounts.run_secrets import RunSecrets
from orchestrator.accounts.vault import Vault
from orchestrator.catalog.snapshot import Catalog
from orchestrator.masking import MASK
from orchestrator.runners.narration import Narrator
from orchestrator.runners.remote.pod_agent import PodAgent
from orchestrator.settings.accounts import AccountSettings
from orchestrator.store import tables
from orchestrator.store.database import Database, parse_url
from orchestrator.store.intake import Intake
from orchestrator.store.journal import Journal
from orchestrator.store.schema import migrate

SECRET = "Bearer pässe partout"


@pytest.fixture
async def given(tmp_path):
    """A run that was given SECRET, and a process that has started since, without its entry or its file."""
    (file := tmp_path / "keys" / "api").parent.mkdir()
    file.write_text(SECRET)
    agent = PodAgent(
        name="pod", description="A.", command=("x",), secret_env=from_secret("KEY", "keys", "api")
    )
    vault = Vault(Keyring(AccountSettings(), tmp_path, local=True), {})
    with closing(Database(parse_url(f"sqlite:///{tmp_path}/db"))) as database:
        await database.write(migrate)
        conversation = await database.write(Intake(Journal(), "", 60, 1).add_conversation, "ana", "s", False)
        run = Run("run", conversation, "turn", "turn", Caller("ana"), "pod", {}, "agent", "here", 0)
        row = {"id": "run", "conversation_id": conversation, "turn_id": "", "saga_id": "", "body": ""}
        await database.write(
            lambda connection: connection.execute(
                insert(tables.runs).values(**row, launcher="", started_at=0)
            )
        )
        first, later = (RunSecrets(database, vault, None, Catalog, tmp_path, ["us:hush"]) for _ in range(2))
        permit = Permit(name="pod", effect=Effect.RUN, arguments={}, entry=agent)
        assert await first.reveal(permit, run) == {"KEY": SECRET}
        file.unlink()
        yield run, later


async def test_a_secret_is_masked_after_a_rotation_and_a_restart_and_so_is_the_brokers_login(given):
    run, delivery = given
    assert await delivery.mask(run, f"{SECRET} at nats://us:hush@host") == f"{MASK} at nats://{MASK}@host"


@pytest.mark.parametrize("size", [1, 2, 7, 15, 100])
async def test_a_secret_with_spaces_is_masked_however_it_is_streamed(given, size):
    (run, delivery), shown = given, []
    narrator = Narrator(SimpleNamespace(deliver=lambda _, event: shown.append(event.text)), delivery)
    text = f"Bear this: {SECRET} and {SECRET[:9]}\n{SECRET[9:]}. Be"

    for at in range(0, len(text), size):
        await narrator.write(run, text[at : at + size])
    assert "".join(shown) == f"Bear this: {MASK} and {MASK}. "
    await narrator.flush(run)
    assert shown[-1] == "Be"
