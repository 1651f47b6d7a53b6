"""Stores what remote runs report, and wakes their conversations. Each write commits before it returns."""

import asyncio
from collections.abc import Callable, Collection

from engines.loop.runs import AgentRequest, Checkpoint, Run
from engines.loop.values import Outcome
from orchestrator.store import runs
from orchestrator.store.database import Database
from orchestrator.store.journal import Journal


class RunReports:
    def __init__(self, database: Database, journal: Journal, wake: Callable[[str], None]) -> None:
        self._database = database
        self._journal = journal
        self._wake_engine = wake
        self.workflows_open = asyncio.Event()
        """Wakes the watcher of tools' workflows, which otherwise sleeps for good."""

    async def get(self, run_id: str) -> Run | None:
        return await self._database.read(runs.get, run_id) if run_id.isprintable() else None

    async def finish(self, run_id: str, outcome: Outcome) -> None:
        """Store a run's outcome, unless the run is unknown or already has one."""
        self._wake(await self._database.write(runs.report_outcome, self._journal, run_id, outcome))

    async def add_request(self, request: AgentRequest) -> None:
        """Store an agent's request, unless it is a repeat, or its run is unknown or over."""
        self._wake(await self._database.write(runs.report_request, self._journal, request))

    async def save(self, run: Run, known: str, checkpoint: Checkpoint, question: str | None) -> None:
        """Replace a run's checkpoint, and ask its question if it has one. Raises `Superseded`."""
        given = self._journal, run.id, known, checkpoint, question
        await self._database.write_with_retry(runs.save_checkpoint, *given)
        if question is not None:
            self._wake(run)

    async def awaits_answer(self, run_id: str) -> bool:
        update = (await self._database.read(runs.updates, [run_id])).get(run_id)
        return bool(update and (update.requests or update.owed))

    async def unfinished(self, launchers: Collection[str]) -> list[Run]:
        return await self._database.read(runs.unfinished, launchers)

    async def latest(self, subject: str, session_id: str, launcher: str) -> Run | None:
        if not session_id.isprintable():
            return None
        return await self._database.read(runs.latest, subject, session_id, launcher)

    async def set_url(self, run_id: str, url: str) -> None:
        await self._database.write(runs.set_url, run_id, url)

    def _wake(self, run: Run | None) -> None:
        if run:
            self._wake_engine(run.conversation_id)
