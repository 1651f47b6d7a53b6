"""examples/custom-image without a builder: its packages fit our pins, and its tool runs with them."""

import json
import subprocess
import sys
from pathlib import Path

from e2e.harness.stack import clean_environment
from scripts.servers import ROOT

EXAMPLE = ROOT / "examples/custom-image"


def test_its_packages_fit_the_pins_and_its_tool_runs(tmp_path):
    programs, packages = Path(sys.executable).parent, tmp_path / "packages"
    install = [programs / "uv", "pip", "install", "--python", sys.executable, "--target", packages]
    subprocess.run(
        [*install, "-c", ROOT / "requirements.txt", "-r", EXAMPLE / "requirements.txt"], check=True
    )
    env = {"PYTHONPATH": packages, "AGENT_CATALOG": EXAMPLE / "catalog", "AGENT_DATA_DIR": tmp_path / "data"}
    arguments = json.dumps({"number": "020 7946 0018", "country": "gb"})
    command = [programs / "orchestrator", "tool", "run", "format-phone-number", arguments]

    done = subprocess.run(
        command, cwd=tmp_path, env=clean_environment() | env, capture_output=True, text=True
    )

    assert done.stdout == "+44 20 7946 0018\n", done.stderr
