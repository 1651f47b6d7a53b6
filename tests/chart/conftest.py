import functools
import os
import subprocess

import pytest
import yaml

from e2e.helm.release import CHART
from scripts.servers import find


@pytest.fixture(scope="session")
def helm(tmp_path_factory):
    """Helm with no cluster."""
    env = {"HOME": str(tmp_path_factory.mktemp("helm")), "KUBECONFIG": os.devnull}

    @functools.cache
    def helm(*arguments):
        command = [find("helm"), *arguments]
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)

    return helm


@pytest.fixture(scope="session")
def render(helm):
    """The resources by `Kind/name`, where the release is `agent-orchestrator` and its name is left out."""

    def render(*options, release="agent-orchestrator", chart=CHART):
        result = helm("template", release, chart, *options)
        assert result.returncode == 0, result.stderr
        return {
            f"{body['kind']}/{body['metadata']['name']}".replace("/agent-orchestrator", ""): body
            for body in yaml.safe_load_all(result.stdout)
            if body
        }

    return render
