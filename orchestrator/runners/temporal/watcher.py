"""Follows every open workflow with one loop: stores outcomes, enforces deadlines, and delivers cancels.

One query says which workflows have closed lately, however many are open. It can miss one, so each is also
asked about by itself, more rarely as it ages. All that this needs is in the store, so any process can do it.
"""

import asyncio
import logging
import math
from contextlib import suppress

from sqlalchemy import Connection

from engines import background, clock
from engines.background import Outage
from engines.loop.runs import Run, RunState
from engines.loop.values import Outcome
from orchestrator.conversations.run_reports import RunReports
from orchestrator.runners.temporal.shared import GONE, Workflows, timed_out
from orchestrator.store import workflow_runs
from orchestrator.store.database import Database
from orchestrator.store.workflow_runs import Stage, WorkflowRun

log = logging.getLogger(__name__)

BATCH = 50
LIST_SECONDS = 2
LAG_SECONDS = 30
"""How far back each query looks, for Temporal's index and for the difference between its clock and ours."""
SHORTEST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 300
UNLISTED_PAUSE_SECONDS = 15
"""The longest pause while the query fails."""
LATE_START_SECONDS = 60
"""How long after its run has ended a start may still reach Temporal."""
CANCEL_SECONDS = 7 * 86400
"""How long a workflow is asked to stop, before it is left alone."""


class Watcher:
    def __init__(self, workflows: Workflows, database: Database, reports: RunReports) -> None:
        self._workflows = workflows
        self._database = database
        self._reports = reports
        self._listed_at = -math.inf
        self._list_at = -math.inf
        self._seen: set[tuple[str, str]] = set()
        self._longest_pause = LONGEST_PAUSE_SECONDS
        self._pause: float | None = None
        self._outage = ""

    async def watch(self) -> None:
        """Make one round. With no open workflow this sleeps until a launcher or the sweep finds one."""
        await background.sleep(self._pause, self._reports.workflows_open)
        self._pause = 0
        if (first := await self._database.read(workflow_runs.next_check)) is None:
            self._pause, self._outage = None, ""
            return
        closed = clock.now() >= self._list_at and await self._note_closed()
        if not closed and first > clock.now():
            self._pause = max(min(first, self._list_at) - clock.now(), 0)
        elif rows := await self._database.write(self._take_due):
            ended = await asyncio.gather(*map(self._check, rows), return_exceptions=True)
            self._outage = next((str(each) for each in ended if isinstance(each, Outage)), "")
            if fault := next((each for each in ended if each and not isinstance(each, Outage)), None):
                raise fault
        else:  # Another process has them.
            self._pause = SHORTEST_PAUSE_SECONDS
        # Also after a round that asked nothing, or one outage would be logged as many.
        if self._outage:
            raise Outage(self._outage)

    async def _note_closed(self) -> bool:
        """Make the workflows that have closed due, and say whether there were any."""
        client, now = await self._workflows.client(), clock.now()
        # Whatever closed before the longest pause is due anyway.
        since = max(self._listed_at, now - LONGEST_PAUSE_SECONDS) - LAG_SECONDS
        try:
            closed = await client.closed_since(since)
        except Outage:
            self._longest_pause = UNLISTED_PAUSE_SECONDS
            self._list_at = clock.now() + UNLISTED_PAUSE_SECONDS
            return False
        if new := {run_id for run_id, _ in closed - self._seen}:
            await self._database.write(workflow_runs.check_at, new, now)
        self._seen, self._longest_pause, self._outage = closed, LONGEST_PAUSE_SECONDS, ""
        self._listed_at, self._list_at = now, now + LIST_SECONDS
        return bool(new)

    def _take_due(self, connection: Connection) -> list[WorkflowRun]:
        """Take the rows that are due, by setting their next check. So a check that fails is only late."""
        rows, now = workflow_runs.due(connection, BATCH), clock.now()
        for row in rows:
            age = now - (row.stopped_at or row.created_at)
            usual = now + min(max(age / 4, SHORTEST_PAUSE_SECONDS), self._longest_pause)
            deadlines = row.deadline, row.created_at + self._workflows.start_seconds
            soonest = min([usual, *(each for each in deadlines if each > now)])
            workflow_runs.check_at(connection, [row.run_id], soonest)
        return rows

    async def _check(self, row: WorkflowRun) -> None:
        run = await self._reports.get(row.run_id)
        if row.stopped_at:
            await self._cancel(row, row.stopped_at, is_over=run is None or run.outcome is not None)
        elif run is None or run.outcome:
            await self._database.write(workflow_runs.stop, row.run_id)
        elif clock.now() < row.deadline:
            await self._follow(row, run)
        else:
            with suppress(Outage):
                if await self._follow(row, run):
                    return
            await self._reports.finish(run.id, timed_out(row.deadline - run.started_at))
            await self._database.write(workflow_runs.stop, run.id)

    async def _follow(self, row: WorkflowRun, run: Run) -> bool:
        """Store the workflow's outcome if it has one, and say whether it had."""
        if not isinstance(found := await self._look(row), Outcome):
            # A start that never arrived is the step's to send again, through the gate.
            if found is RunState.ELSEWHERE or row.stage == Stage.SENT:
                return False
            found = GONE
        await self._reports.finish(run.id, await self._workflows.bounded(run, found))
        await self._database.write(workflow_runs.remove, run.id)
        return True

    async def _cancel(self, row: WorkflowRun, stopped_at: float, *, is_over: bool) -> None:
        waited = clock.now() - stopped_at
        if waited > CANCEL_SECONDS:
            log.warning("The workflow %s was not seen to stop, and is no longer asked to.", row.run_id)
        elif row.stage != Stage.UNSENT:
            found = await self._look(row)
            if found is RunState.ELSEWHERE:
                # Each time, since a workflow that continues as new leaves the request behind.
                return await (await self._workflows.client()).cancel(row.run_id)
            if found is RunState.NOT_STARTED and row.stage == Stage.SENT and waited < LATE_START_SECONDS:
                return None
        # Without its row, a run that has no outcome yet would count as never started.
        if is_over:
            await self._database.write(workflow_runs.remove, row.run_id)
        return None

    async def _look(self, row: WorkflowRun) -> Outcome | RunState:
        found = await (await self._workflows.client()).outcome(row.run_id)
        if found is not RunState.ELSEWHERE:
            return found
        if row.stage == Stage.SENT:
            await self._database.write(workflow_runs.confirm, row)
        elif row.stage == Stage.STARTED and clock.now() >= row.created_at + self._workflows.start_seconds:
            if isinstance(ended := await self._workflows.end_if_untaken(row.run_id), Outcome):
                return ended
            if ended:
                await self._database.write(workflow_runs.mark_taken, row.run_id)
        return found
