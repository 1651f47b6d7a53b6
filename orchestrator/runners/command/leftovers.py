"""Removes what a command printed, if a crash came between storing its outcome and releasing it.

That output is unmasked, so it can hold a credential.
"""

import time
from pathlib import Path

from sqlalchemy import Connection, select

from orchestrator.runners.processes.detached import Processes, ProcessState
from orchestrator.settings.tools import ToolSettings
from orchestrator.store.database import Database
from orchestrator.store.tables import runs

UNKNOWN_RUN_SECONDS = 60
"""The store never hears of a run by `orchestrator tool run`, which needs a moment to read its output."""


class Leftovers:
    def __init__(self, database: Database, settings: ToolSettings, data_dir: Path) -> None:
        self._database = database
        self._processes = Processes(
            data_dir / "runs" / "command",
            max_output_bytes=settings.agent_tool_max_output_bytes,
            stop_seconds=settings.agent_tool_stop_seconds,
        )
        self._unknown_since: dict[str, float] = {}

    async def remove(self) -> None:
        ended = [
            run
            for run in self._processes.ids()
            if self._processes.state(run) in (ProcessState.ENDED, ProcessState.LOST)
        ]
        finished = await self._database.read(_finished, ended) if ended else {}
        now = time.monotonic()
        self._unknown_since = {run: self._unknown_since.get(run, now) for run in ended if run not in finished}
        for run in ended:
            if finished.get(run) or now - self._unknown_since.get(run, now) > UNKNOWN_RUN_SECONDS:
                self._processes.release(run)


def _finished(connection: Connection, run_ids: list[str]) -> dict[str, bool]:
    rows = connection.execute(select(runs.c.id, runs.c.finished_at).where(runs.c.id.in_(run_ids)))
    return {row.id: row.finished_at is not None for row in rows}
