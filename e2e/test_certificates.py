"""With AGENT_CA_FILE, every outgoing connection trusts a private authority. Without it, none does."""

import contextlib
import re
from pathlib import Path

import psycopg
import pytest
import trustme

from e2e.harness.company import AUTHORITY, Connections, running_company
from e2e.harness.private_ca import TlsFront, TlsPostgres, trusting
from e2e.harness.replies import Call, asking_for
from e2e.harness.secured_nats import SecuredNats
from e2e.harness.temporal_cloud import TemporalCloud
from e2e.harness.workflow_worker import ShippingWorker
from orchestrator.store.postgres import TimedConnection, parse

# So that nothing rests on this machine's own settings.
UNSET = dict.fromkeys(("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PGSSLMODE"))
UNSET |= dict.fromkeys(("NODE_EXTRA_CA_CERTS", "NO_PROXY", "no_proxy", "https_proxy", "HTTPS_PROXY"))


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    with running_company(tmp_path_factory.mktemp("company")) as company:
        yield company


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    with TlsPostgres(tmp_path_factory.mktemp("postgres"), AUTHORITY) as server:
        yield server


@pytest.fixture
def infrastructure(servers, postgres, tmp_path):
    """The settings for PostgreSQL, NATS and Temporal over TLS. None of them names an authority."""
    AUTHORITY.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        pair := tmp_path / "nats.pem"
    )
    with (
        SecuredNats(tmp_path).configure(tls={"cert_file": pair, "key_file": pair, "timeout": 20}) as nats,
        TemporalCloud(servers.temporal.address, tmp_path, AUTHORITY) as temporal,
    ):
        yield temporal.settings | {
            "TEMPORAL_TLS_SERVER_CA_CERT_PATH": None,
            "AGENT_NATS_URL": f"tls://127.0.0.1:{nats.port}",
            "AGENT_DATABASE_URL": f"{postgres.create_database()}?sslmode=verify-full",
        }


def test_every_connection_trusts_the_private_authority(engine, new_stack, servers, company, infrastructure):
    env = UNSET | infrastructure | {"AGENT_CA_FILE": company.ca_file}
    stack = new_stack(engine, env=env, workers=1, start=False)
    with Connections(company, stack) as connections, ShippingWorker(servers.temporal.address) as shipping:
        stack.catalog.write("workflow", shipping.tool("ship"))
        connections.configure()
        stack.start()

        assert connections.use() == connections.everything
        assert connections.not_yet("trusted") == []
        assert stack.customer.chat(asking_for(Call("ship"))) == "shipped"
        assert stack.customer.get("/readyz")["checks"]["nats"] == "ok"


def test_no_connection_trusts_an_authority_that_is_not_in_the_file(new_stack, company, tmp_path):
    trustme.CA().cert_pem.write_to_path(another := tmp_path / "another.pem")
    stack = new_stack("langgraph", env=UNSET | {"AGENT_CA_FILE": another}, start=False)
    with Connections(company, stack) as connections:
        connections.configure()
        stack.start()

        assert connections.use() == set()
        assert connections.not_yet("refused") == []
        assert not any("trusted" in front.outcomes for front in connections.fronts.values())


def test_a_proxy_may_have_a_private_certificate_too(new_stack, company):
    with TlsFront(AUTHORITY) as proxy:
        env = UNSET | {"AGENT_CA_FILE": company.ca_file, "HTTPS_PROXY": proxy.url}
        with Connections(company, stack := new_stack("langgraph", env=env, start=False)) as connections:
            fronts = connections.configure().fronts
            proxy.tunnels = {front.port: False for front in fronts.values()}
            stack.start()

            assert connections.use() == connections.everything
            assert connections.not_yet("trusted") == []
            # A child process is not told of the proxy.
            assert {name for name in fronts if not proxy.tunnels[fronts[name].port]} == {"command", "node"}


def test_doctor_reaches_the_servers_only_with_the_file(new_stack, company, infrastructure):
    stack = new_stack("temporal", env=UNSET | infrastructure, start=False)

    without, given = (stack.cli("doctor", env={"AGENT_CA_FILE": str(file)}) for file in ("", company.ca_file))

    servers = r"^(\w+) +(?:nats|temporal|store) "
    assert re.findall(servers, without.stdout, re.MULTILINE) == ["fault"] * 3
    assert "CERTIFICATE_VERIFY_FAILED" in without.stdout and "UnknownIssuer" in without.stdout
    assert re.findall(servers, given.stdout, re.MULTILINE) == ["ok"] * 3


@pytest.mark.parametrize("command", ["serve", "worker", "check", "doctor"])
def test_a_wrong_file_is_named_at_the_start(new_stack, command):
    done = new_stack("langgraph", start=False).cli(command, env={"AGENT_CA_FILE": "missing.pem"})

    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "AGENT_CA_FILE: cannot read missing.pem: No such file" in " ".join(
        (done.stdout + done.stderr).split()
    )


@pytest.mark.parametrize(
    ("query", "private", "public", "connects"),
    [
        ("sslmode=verify-full", "ours", "another", True),
        ("sslmode=verify-full", "another", "ours", True),
        ("sslmode=verify-full", "another", "another", False),
        ("sslmode=verify-ca", "ours", "another", True),
        ("sslmode=verify-ca", "another", "ours", False),
        ("sslmode=require", "another", "another", True),
        ("sslmode=verify-full&sslrootcert=another", "ours", "ours", False),
        ("sslrootcert=system", "ours", "another", True),
        ("sslrootcert=system", "another", "another", False),
    ],
)
def test_each_sslmode_keeps_its_meaning(postgres, tmp_path, monkeypatch, query, private, public, connects):
    monkeypatch.chdir(tmp_path)
    AUTHORITY.cert_pem.write_to_path("ours")
    trustme.CA().cert_pem.write_to_path("another")
    refusal = pytest.raises(psycopg.OperationalError, match="certificate verify failed")

    with (
        trusting(Path(private), tmp_path, SSL_CERT_FILE=public, HOME=str(tmp_path)),
        contextlib.nullcontext() if connects else refusal,
        TimedConnection.open(parse(f"{postgres.url()}?{query}"), 20) as connection,
    ):
        assert connection.pgconn.ssl_in_use
