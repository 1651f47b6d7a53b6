"""Which tests `make check` runs, and what happens to one that reaches for a server all the same."""

import os
import re
import subprocess
import sys

from scripts.servers import NO_SERVERS, ROOT

SAMPLE = """
import pytest
from scripts import servers

class Broker:
    def __init__(self):
        self.program = servers.find("nats-server")

@pytest.fixture
def broker():
    return Broker()

@pytest.fixture
def client(broker): ...

def test_plain(tmp_path): ...

def test_by_fixture(client): ...

def test_by_helper():
    [Broker() for _ in range(2)]

@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_by_parameter(store): ...

def test_hidden(request):
    request.getfixturevalue("broker")
"""


def test_what_leads_to_a_server_is_left_out_and_what_hides_it_fails(tmp_path):
    (tmp_path / "test_sample.py").write_text(SAMPLE)
    settings = {NO_SERVERS: "1", "PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "tests.conftest", "-v"],
        cwd=tmp_path,
        env=os.environ | settings,
        capture_output=True,
        text=True,
    )

    assert dict(re.findall(r"::(\S+) (PASSED|FAILED)", result.stdout)) == {
        "test_plain": "PASSED",
        "test_by_parameter[sqlite]": "PASSED",
        "test_hidden": "FAILED",
    }
    assert "runs no test that needs nats-server" in result.stdout
