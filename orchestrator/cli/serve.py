"""`orchestrator serve` and `orchestrator worker`."""

import gc
from typing import Literal


def serve() -> None:
    """Serve the API, and run turns on the engine that AGENT_ENGINE names."""
    _run("serve")


def worker() -> None:
    """Run the steps of conversations that are on the temporal engine."""
    _run("worker")


def _run(role: Literal["serve", "worker"]) -> None:
    # Until `run` has loaded everything: collecting among the imports is a fifth of the start-up.
    gc.disable()
    from orchestrator.settings.core import CoreSettings

    # First, so that a mistake is reported before the slow imports.
    settings = CoreSettings.load()

    import uvloop

    from orchestrator.app.serve import run
    from orchestrator.telemetry.logs import set_up_logging

    set_up_logging()
    uvloop.run(run(settings, role))
