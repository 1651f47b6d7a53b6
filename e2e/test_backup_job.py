"""The command of the chart's backup CronJob. `test_helm.py` runs it as a Job, and restores SQLite."""

import os
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
import trustme
import yaml

from e2e.harness.catalog import count_tool
from e2e.harness.node import expand
from e2e.harness.private_ca import TlsPostgres
from e2e.harness.replies import Call, asking_for
from e2e.harness.waiting import eventually
from e2e.helm.release import CHART
from scripts.servers import ROOT, find

OLD = ["20200101T030000Z", "20200102T030000Z", "20200103T030000Z"]


@pytest.fixture
def folder(tmp_path):
    for name in (*OLD, "notes"):
        (tmp_path / "backups" / name).mkdir(parents=True)
    return tmp_path / "backups"


def start_backup(folder, values, **env):
    values = f"backup.enabled=true,backup.existingClaim=backups,backup.keep=2,{values}"
    helm = [find("helm"), "template", CHART, "--set", values, "--show-only", "templates/backup.yaml"]
    rendered = subprocess.check_output(helm, env={"HOME": str(folder.parent), "KUBECONFIG": os.devnull})
    [container] = yaml.safe_load(rendered)["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    assert env.keys() == {variable["name"] for variable in container["env"]}
    words = [expand(word, env) for word in (*container["command"], *container["args"])]
    path = os.pathsep.join(
        map(str, (find("postgres").parent, Path(sys.executable).parent, os.environ["PATH"]))
    )
    return subprocess.Popen(
        [folder if word.startswith("/backups/") else word for word in words],
        env={**env, "PATH": path, "PYTHONPATH": str(ROOT)},
        start_new_session=True,
    )


@pytest.fixture
def postgres(tmp_path):
    """Its certificate is from the authority in `ca.crt`."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.crt")
    with TlsPostgres(tmp_path, authority) as server:
        yield server


def test_postgresql_is_backed_up_while_it_serves_and_a_killed_or_empty_backup_does_not_count(
    new_stack, postgres, folder
):
    url, empty = postgres.create_database(), postgres.create_database()
    env = {"AGENT_DATABASE_URL": url, "IDENTITY_LINK_ENCRYPTION_KEY": "ab" * 32}
    stack = new_stack("langgraph", env=env, manifests=[count_tool("refund", approval="always")])
    [wait] = stack.customer.ask(asking_for(Call("refund", label="parked")))["waits"]
    values = "database.existingSecret=db,privateCa.configMap=ca"
    given = {
        "AGENT_DATABASE_URL": url.replace("postgresql://", "postgresql+psycopg://") + "?sslmode=verify-full",
        "AGENT_CA_FILE": str(folder.parent / "ca.crt"),
    }

    with psycopg.connect(url) as holder:
        holder.execute("LOCK TABLE alembic_version")
        killed = start_backup(folder, values, **given)
        eventually(lambda: [*folder.glob(".*/orchestrator.dump")], "the dump to begin")
        os.killpg(killed.pid, signal.SIGKILL)
        killed.wait()
    # pg_dump is as happy with a database that is not the store.
    assert start_backup(folder, values, **given | {"AGENT_DATABASE_URL": empty}).wait() == 1
    assert sorted(path.name for path in folder.glob("[!.]*")) == [*OLD, "notes"]
    assert start_backup(folder, values, **given).wait() == 0

    kept, new, notes = sorted(folder.iterdir())
    assert (kept.name, notes.name) == (OLD[-1], "notes")
    assert stat.S_IMODE((new / "orchestrator.dump").stat().st_mode) == 0o600
    stack.kill()
    shutil.rmtree(stack.data_dir)
    restore = (
        find("postgres").with_name("pg_restore"),
        "--no-owner",
        "--no-privileges",
        "--single-transaction",
    )
    subprocess.run([*restore, f"--dbname={empty}", new / "orchestrator.dump"], check=True)
    stack.env["AGENT_DATABASE_URL"] = empty
    stack.start()
    answer = stack.customer.http.post(f"/approvals/{wait['id']}", json={"approve": True})
    assert "refund ran parked" in stack.customer.wait(answer.json()["turn_id"])["result"]
    assert len(stack.runs("parked")) == 1


def test_a_backup_that_fails_leaves_nothing_and_removes_nothing(folder, tmp_path):
    (tmp_path / "orchestrator.sqlite").write_text("This is no database. " * 100)

    assert start_backup(folder, "maintenance=false", AGENT_DATA_DIR=str(tmp_path)).wait() == 1

    assert sorted(path.name for path in folder.iterdir()) == [*OLD, "notes"]
