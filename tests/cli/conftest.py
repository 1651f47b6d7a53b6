import os
import subprocess
import sys

import pytest


@pytest.fixture
def environment(tmp_path):
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("AGENT_")}
    return inherited | {"AGENT_DATA_DIR": str(tmp_path / "data")}


@pytest.fixture
def program():
    return [sys.executable, "-c", "from orchestrator.cli import main; main()"]


@pytest.fixture
def cli(tmp_path, program, environment):
    """Runs the real command in an empty folder."""

    def run(*arguments, input="", **settings):
        return subprocess.run(
            [*program, *arguments],
            input=input,
            env=environment | settings,
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
        )

    return run
