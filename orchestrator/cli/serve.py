"""`orchestrator serve` and `orchestrator worker`."""

import ctypes
import gc
import sys
from typing import Literal

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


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
    _give_back_large_blocks()
    uvloop.run(run(settings, role))


def _give_back_large_blocks() -> None:
    """After one large request, glibc would keep the freed copies of the next in each thread's own heap."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 2**20)
        mallopt(_M_TRIM_THRESHOLD, 2**22)
