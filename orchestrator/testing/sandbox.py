"""Drives the service in this process, and reads what it did. `Harness`, `eval` and `replay` stand on it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, select

from engines import clock
from engines.loop import waits as loop_waits
from engines.loop.files import part_of
from engines.loop.inputs import UserMessage
from engines.loop.runs import Activity
from engines.loop.submissions import RequestInfo, Submission
from engines.loop.turn import CANCELLED
from engines.loop.values import MODEL_REJECTED, NOT_CONFIGURED, OUT_OF_QUOTA, Caller, Json, Message
from orchestrator.app.services import Services
from orchestrator.catalog.entries import Tool
from orchestrator.catalog.folder import load_folder
from orchestrator.catalog.snapshot import agent_behind
from orchestrator.conversations.files import ATTACHED
from orchestrator.conversations.views import WaitView
from orchestrator.errors import OrchestratorError, SetupError
from orchestrator.files import File
from orchestrator.runners.table import RUNNERS
from orchestrator.settings.core import CoreSettings
from orchestrator.store import people, records, runs, tables, waits
from orchestrator.store.graph_threads import ACTIVITY, run_activity
from orchestrator.store.queue import OPEN
from orchestrator.store.records import TurnRecord
from orchestrator.store.schedule_tables import schedules
from orchestrator.testing.recording import Recording
from orchestrator.testing.values import Call, Run, Turn, Wait
from orchestrator.web.agents import addressed, agent_named

DEFAULT_CALLER = Caller("customer", ("customer",))
TIMEOUT_SECONDS = 600
STOP_SECONDS = 5
OUTAGES = (
    *(MODEL_REJECTED, NOT_CONFIGURED, OUT_OF_QUOTA),
    *("model_unavailable", "model_timeout", "internal_error"),
)
"""The codes of failed turns that say nothing of the prompt or the catalog."""


class Unfinished(OrchestratorError):
    """A turn has outlasted the time that it was given."""


class Sandbox:
    def __init__(
        self, services: Services, recording: Recording, settings: CoreSettings, timeout: float
    ) -> None:
        self.services = services
        self.recording = recording
        self.stubs = recording.stubs
        self.settings = settings
        self.servers_down: dict[str, str] = {}
        """The MCP servers whose tools could not be listed, and why."""
        self._timeout = timeout
        self._database = services.database
        self._conversations = services.conversations
        self._reported: set[str] = set()

    def launchable(self) -> list[str]:
        """The names that a stub can stand for. A skill or a prompt-only agent launches nothing."""
        catalog = self.services.catalog.current
        return [
            name
            for name, entry in catalog.entries.items()
            if (agent.is_launched if (agent := agent_behind(catalog, entry)) else isinstance(entry, Tool))
        ]

    def require_servers(self) -> None:
        for name, why in self.servers_down.items():
            raise SetupError(f'The tools of the MCP server "{name}" cannot be listed: {why}')

    def require_whole_catalog(self) -> None:
        """Refuse a catalog that `serve` would run a part of, since a verdict on that part would mislead."""
        self.require_servers()
        folder = self.settings.agent_catalog
        if folder and folder != "kubernetes" and load_folder(Path(folder).expanduser(), RUNNERS).mistakes:
            raise SetupError("Part of the catalog is broken. `orchestrator check` lists its mistakes.")

    async def say(
        self,
        text: str,
        caller: Caller = DEFAULT_CALLER,
        session: str = "test",
        agent: str | None = None,
        history: Sequence[Message] = (),
        files: Sequence[File] = (),
    ) -> Turn:
        uploads = [await self._conversations.files.upload(caller, each, ATTACHED) for each in files]
        parts = [{"type": "text", "text": text}, *(part_of(each.ref) for each in uploads)]
        message = UserMessage(parts if files else text, history=tuple(history))
        submission = Submission(caller, session, message, RequestInfo(has_record=True), sees_every_turn=True)
        named = agent_named(self.services.catalog.current, caller, agent) if agent else None
        # No token is checked here, and a schedule fires only if its maker has been seen.
        await self._database.write(people.record, [(people.Identity(caller, "test"), clock.now())])
        return await self.submit(addressed(submission, named))

    async def submit(self, submission: Submission) -> Turn:
        return await self._ended((await self._conversations.submit(submission)).turn_id)

    async def decide(
        self,
        wait_id: str,
        approve: bool,
        by: Caller | None = None,
        reason: str = "",
        arguments: Json | None = None,
    ) -> Turn:
        """Decide an approval. Without `by`, someone who may decide it does."""
        if by is None and (stored := await self._database.read(waits.get, wait_id)):
            roles = stored.wait.approver_roles
            by = Caller(f"approver-of-{stored.wait.owner.subject}", roles) if roles else stored.wait.owner
        return await self._ended(
            await self._conversations.approvals.decide(
                by or DEFAULT_CALLER, wait_id, approve, reason, arguments
            )
        )

    async def link(self, provider: str, token: str, caller: Caller = DEFAULT_CALLER) -> list[Turn]:
        await self.services.accounts.paste(caller, provider, token)
        return [*(await self.settle()).values()]

    async def open_waits(self) -> list[Wait]:
        """The open waits, oldest first. Wake-ups wait for nobody, and are left out."""
        awaited = tables.waits.c.status == OPEN, tables.waits.c.kind != loop_waits.WaitKind.WAKE
        return [_wait(each.wait) for each in reversed(await self._database.read(waits.where, *awaited))]

    async def runs(self) -> list[Run]:
        """The runs that have ended, in the order of their launches."""
        stored = {run.id: run for run in await self._database.read(runs.where)}
        return [
            Run(name=run.name, arguments=run.arguments, caller=run.caller, result=end.text, error=end.code)
            for key in self.recording.launched
            if (run := stored.get(key)) and (end := run.outcome) and key not in self.recording.addressed
        ]

    async def graph_model_failure(self) -> str | None:
        """The failure of a graph whose last call to its own model failed, if there is such a graph."""
        for run in await self._database.read(runs.where):
            if run.outcome and run.outcome.code == "agent_failed":
                last = await self._database.read(_last_model_call, run.id)
                if last and last.error not in (None, CANCELLED):
                    return f'The model of the graph "{run.name}" failed. {run.outcome.text}'
        return None

    async def settle(self) -> dict[str, Turn]:
        """Wait until no turn is unfinished and no deadline has passed. Give the turns that are new, by id."""
        told, pause = set[str](), 0.002
        give_up_at = asyncio.get_running_loop().time() + self._timeout
        while busy := await self._database.read(_busy):
            for conversation_id in busy - told:  # The sweep would take a second to notice a deadline.
                self.services.engine.invoke(conversation_id)
            if asyncio.get_running_loop().time() > give_up_at:
                self._raise_mistake()
                raise Unfinished(await self._unfinished())
            told, pause = busy, min(pause * 1.2, 0.05)
            await asyncio.sleep(pause)
        new = await self._database.read(_turns, self._reported)
        self._reported.update(each.id for each in new)
        self._raise_mistake()
        return {each.id: await self._turn(each) for each in new}

    async def stop(self) -> None:
        """Cancel what is still running, so that no tool's process outlives the sandbox."""
        if unfinished := [
            each for each in await self._database.read(_turns, self._reported) if not each.ending
        ]:
            for each in unfinished:
                with suppress(OrchestratorError):
                    await self._conversations.cancel(Caller(each.subject), each.id)
            self._timeout = STOP_SECONDS
            with suppress(Exception):
                await self.settle()

    async def _ended(self, turn_id: str) -> Turn:
        if turn := (await self.settle()).get(turn_id):
            return turn
        record = await self._database.read(records.turn, turn_id)  # A decision that was made before.
        assert record
        return await self._turn(record)

    def _raise_mistake(self) -> None:
        if mistakes := self.recording.mistakes[:]:
            self.recording.mistakes.clear()
            raise mistakes[0]

    async def _unfinished(self) -> str:
        names = sorted({run.name for run in await self._database.read(runs.where) if not run.outcome})
        cause = f"Still running: {', '.join(names)}." if names else "It waits for the model."
        return f"The turn did not end within {self._timeout:g} s. {cause}"

    async def _turn(self, record: TurnRecord) -> Turn:
        ending = record.ending
        assert ending
        read = [
            await self._conversations.files.read(Caller(record.subject), each.id) for each in ending.files
        ]
        with_cause = f"{ending.failure.code}: {ending.cause}" if ending.failure and ending.cause else None
        return Turn(
            reply=ending.result,
            error=with_cause or ending.error,
            calls=[*self.recording.calls[record.id]],
            waits=[_wait(each) for each in ending.announced],
            tokens=ending.usage.input_tokens + ending.usage.output_tokens,
            cost=ending.usage.cost,
            files=[File(file.name, content, file.media_type) for file, content in read],
        )


def _busy(connection: Connection) -> set[str]:
    unfinished = select(tables.turns.c.conversation_id).where(tables.turns.c.finished_at.is_(None))
    due = select(tables.waits.c.conversation_id).where(
        tables.waits.c.status == OPEN, tables.waits.c.deadline <= clock.now()
    )
    firing = select(schedules.c.conversation_id).where(schedules.c.next_at <= clock.now())
    return set(connection.scalars(unfinished.union(due, firing)))


def _last_model_call(connection: Connection, run_id: str) -> Activity | None:
    bodies = connection.scalars(select(run_activity.c.body).where(run_activity.c.run_id == run_id))
    calls = (each for each in map(ACTIVITY.load, bodies) if each.kind == "model")
    return max(calls, key=lambda each: each.ended_at, default=None)


def _turns(connection: Connection, but: set[str]) -> list[TurnRecord]:
    ids = connection.scalars(select(tables.turns.c.id).order_by(tables.turns.c.created_at)).all()
    return [record for key in ids if key not in but and (record := records.turn(connection, key))]


def _wait(wait: loop_waits.Wait) -> Wait:
    kind, call = WaitView.of(wait).kind, Call(wait.tool, **wait.arguments)
    return Wait(id=wait.id, kind=kind, call=call, text=wait.text, approver_roles=wait.approver_roles)
