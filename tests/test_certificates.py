"""What AGENT_CA_FILE may hold, and what each library is told to trust."""

import os
import ssl
import tempfile
from pathlib import Path

import certifi
import pytest
import trustme

from e2e.harness.private_ca import trusting
from orchestrator.errors import SetupError
from orchestrator.runners.processes.command_line import basic_environment
from orchestrator.settings.base import only_variables
from orchestrator.settings.certificates import read_authorities
from orchestrator.settings.core import CoreSettings

AUTHORITY = trustme.CA()
OURS, SECOND, THEIRS = (each.cert_pem.bytes().decode() for each in (AUTHORITY, trustme.CA(), trustme.CA()))
KEY = AUTHORITY.private_key_pem.bytes().decode()


@pytest.fixture
def save(tmp_path):
    def save(content, name="ca.pem"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def loaded(file):
    """The certificates that OpenSSL finds in a file."""
    found = ssl.create_default_context(cafile=file).get_ca_certs(binary_form=True)
    return set(map(ssl.DER_cert_to_PEM_cert, found))


@pytest.mark.parametrize(
    "content",
    [
        (OURS + SECOND).encode("utf-8-sig"),
        OURS.encode("utf-8-sig") + SECOND.encode("utf-8-sig"),
        (OURS + SECOND).encode("utf-16"),
        (OURS + SECOND).replace("\n", "\r\n"),
        (OURS + SECOND).replace("\n", "\n    "),
        (OURS + SECOND).replace("\n", " "),
        OURS.strip() + SECOND.strip(),
        f"# Société Générale\n{OURS}\nsubject=CN = Second\n{SECOND}".encode("cp1252"),
        KEY + OURS + SECOND,
    ],
    ids=["bom", "two-boms", "utf-16", "crlf", "indented", "folded", "joined", "comments", "key"],
)
def test_a_file_gives_its_certificates_and_nothing_else(save, content):
    assert read_authorities(save(content)).decode() == OURS + SECOND


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "has no PEM certificate"),
        (KEY, "has no PEM certificate"),
        (ssl.PEM_cert_to_DER_cert(OURS), "If it is DER, convert it"),
        (OURS + SECOND[:200], "certificate 2 in .* is damaged or cut short"),
        (OURS[:100] + OURS[165:], "certificate 1 in .* is damaged"),
    ],
    ids=["empty", "key", "der", "cut", "line-lost"],
)
def test_a_file_that_cannot_be_used_is_a_wrong_setting(save, content, cause):
    with only_variables({"AGENT_CA_FILE": str(save(content))}), pytest.raises(SetupError, match=cause):
        CoreSettings.load()


def test_a_key_in_place_of_the_path_is_not_quoted():
    with only_variables({"AGENT_CA_FILE": KEY}), pytest.raises(SetupError, match="not the name") as refused:
        CoreSettings.load()

    assert KEY.splitlines()[1][:20] not in str(refused.value)


def test_the_public_authorities_stay_trusted_here_and_in_commands(save, tmp_path):
    assert "SSL_CERT_FILE" not in basic_environment()

    with trusting(save(OURS), tmp_path):
        for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO"):
            assert loaded(os.environ[name]) >= {OURS, *loaded(certifi.where())}
            assert basic_environment()[name] == os.environ[name]
        assert "AWS_CA_BUNDLE" not in os.environ, "it would override an AWS profile's own"


@pytest.mark.parametrize(
    ("given", "read"),
    [
        ("SSL_CERT_FILE", "SSL_CERT_FILE"),
        ("SSL_CERT_DIR", "SSL_CERT_FILE"),
        ("REQUESTS_CA_BUNDLE", "REQUESTS_CA_BUNDLE"),
        ("CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"),
        ("CURL_CA_BUNDLE", "CURL_CA_BUNDLE"),
        ("AWS_CA_BUNDLE", "AWS_CA_BUNDLE"),
        ("NODE_EXTRA_CA_CERTS", "NODE_EXTRA_CA_CERTS"),
    ],
)
def test_a_variable_that_is_set_keeps_its_meaning(save, tmp_path, given, read):
    theirs = save(THEIRS.strip(), "theirs/0123abcd.0")

    with trusting(save(OURS), tmp_path, **{given: str(theirs.parent if "DIR" in given else theirs)}):
        assert loaded(os.environ[read]) == {OURS, THEIRS}


def test_a_collectors_own_authority_is_not_lost(save, tmp_path):
    with trusting(save(OURS), tmp_path, OTEL_EXPORTER_OTLP_CERTIFICATE=str(save(THEIRS, "collector.pem"))):
        assert loaded(os.environ["REQUESTS_CA_BUNDLE"]) > {OURS, THEIRS}


def test_the_temporary_folder_stands_in_for_a_data_folder_that_cannot_be_made(save, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with trusting(file := save(OURS), file / "data"):
        assert Path(bundle := os.environ["SSL_CERT_FILE"]).is_relative_to(tmp_path) and OURS in loaded(bundle)

    monkeypatch.setattr(tempfile, "tempdir", str(file))
    with pytest.raises(SetupError, match="Set AGENT_DATA_DIR or TMPDIR"), trusting(file, file / "data"):
        pass
