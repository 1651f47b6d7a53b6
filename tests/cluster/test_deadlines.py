"""A network that swallows connections, a credential plugin that hangs, and a watch that never holds."""

import asyncio
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from e2e.harness.proxy import Proxy
from orchestrator.cluster.api import ApiError, custom, open_api
from orchestrator.errors import SetupError
from orchestrator.runners.remote.backend import Phase
from orchestrator.runners.remote.cluster.backend import open_cluster_backend
from tests.cluster.samples import launch_of, settings_for, until

BRIEF = {"agent_cluster_watch_seconds": 1, "agent_cluster_timeout_seconds": 3}


async def test_an_end_is_heard_after_every_connection_was_swallowed(cluster, namespace, caplog):
    with Proxy(cluster.port) as network:
        settings = settings_for(namespace, SimpleNamespace(url=f"https://127.0.0.1:{network.port}"), **BRIEF)
        async with open_cluster_backend(settings) as backend:
            launch, changes = launch_of(), backend.changes()
            await backend.create(launch)
            network.swallow()
            namespace.set_status("toolruns", launch.run_id, phase="Succeeded")
            async with asyncio.timeout(90):
                while (await anext(changes)).phase is not Phase.SUCCEEDED:
                    pass
    assert "Watching toolruns: no answer from" in caplog.text


async def test_a_plugin_that_hangs_once_costs_one_request(namespace, tmp_path, monkeypatch):
    settings, hang = settings_for(namespace, **BRIEF), tmp_path / "hang"
    config = json.loads(Path(settings.kubeconfig).read_text())
    version = "client.authentication.k8s.io/v1"
    status = {"token": namespace.token("orchestrator"), "expirationTimestamp": "2000-01-01T00:00:00Z"}
    answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
    # It hangs if `hang` exists, and stays so until the test is over.
    script = 'if mv "$0" "$0-$$" 2>/dev/null; then while [ -e "$0-$$" ]; do sleep 0.2; done; fi; echo "$1"'
    plugin = {"apiVersion": version, "command": "sh", "args": ["-c", script, str(hang), answer]}
    config["users"][0]["user"] = {"exec": plugin}
    Path(settings.kubeconfig).write_text(json.dumps(config))

    try:
        async with open_api(settings) as api:
            hang.touch()
            with pytest.raises(ApiError, match="the token could not be renewed within 3 s"):
                await api.list(custom(settings, "Tool"))
            assert (await api.list(custom(settings, "Tool")))[0] == []

        hang.touch()
        monkeypatch.setattr("orchestrator.cluster.api.LOGIN_SECONDS", 0.5)
        with pytest.raises(SetupError, match="The plugin in KUBECONFIG gave no credentials"):
            await open_api(settings).__aenter__()
        await until(lambda: not hang.exists())
    finally:
        for file in tmp_path.glob("hang*"):
            file.unlink()


async def test_a_watch_that_is_gone_each_time_is_reported(namespace, proxy, caplog):
    proxy.spoil("gone", "watch", "toolruns")
    async with open_cluster_backend(settings_for(namespace, proxy)):
        await until(lambda: "Watching toolruns: too old resource version" in caplog.text)
