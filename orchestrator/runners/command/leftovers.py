"""Removes what a command printed, if a crash came between storing its outcome and releasing it.

That output is unmasked, so it can hold a credential.
"""

import time
from pathlib import Path

from orchestrator.runners.processes.detached import Processes, ProcessState
from orchestrator.settings.tools import ToolSettings
from orchestrator.store import runs
from orchestrator.store.database import Database

UNKNOWN_RUN_SECONDS = 60
"""How long a run that the store lacks keeps its output. `orchestrator tool run` needs it for a moment."""


class Leftovers:
    def __init__(self, database: Database, settings: ToolSettings, data_dir: Path) -> None:
        self._database = database
        self._processes = Processes.of(data_dir / "runs" / "command", settings)
        self._unknown_since: dict[str, float] = {}

    async def remove(self) -> None:
        over = ProcessState.ENDED, ProcessState.LOST
        ended = [run for run in self._processes.ids() if self._processes.state(run) in over]
        finished = await self._database.read(runs.finished, ended) if ended else {}
        now = time.monotonic()
        self._unknown_since = {run: self._unknown_since.get(run, now) for run in ended if run not in finished}
        for run in ended:
            if finished.get(run) or now - self._unknown_since.get(run, now) > UNKNOWN_RUN_SECONDS:
                self._processes.release(run)
