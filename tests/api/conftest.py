import os
from contextlib import AsyncExitStack

import pytest

from orchestrator.app.http import build_app
from orchestrator.app.identity import open_identity
from orchestrator.app.process import Process
from orchestrator.app.services import build_services
from orchestrator.settings.core import CoreSettings


@pytest.fixture
def app_settings():
    """More settings for `app`, which a fixture that comes before it can add."""
    return {}


@pytest.fixture
async def app(monkeypatch, tmp_path, app_settings):
    """The app as `serve` builds it, with the routes that only OIDC adds. Nothing listens or is called."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("AGENT_", "IDENTITY_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AGENT_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("AGENT_OIDC_ISSUER", "http://127.0.0.1:9")
    monkeypatch.setenv("AGENT_OIDC_AUDIENCE", "pages")
    monkeypatch.setenv("AGENT_PAGES_CLIENT_ID", "pages")
    for name, value in app_settings.items():
        monkeypatch.setenv(name, value)
    async with AsyncExitStack() as resources:
        process = Process(CoreSettings.load(), "serve", resources)
        identity, _ = await open_identity(process)
        yield build_app(process, await build_services(process), identity)
