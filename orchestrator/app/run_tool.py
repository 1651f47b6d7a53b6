"""One call through the gate to its launcher, with no server, model or conversation."""

import secrets
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace

from engines import clock
from engines.loop.arguments import callable_name
from engines.loop.events import Event, StatusLine
from engines.loop.gate import ApprovalNeeded, CallOrigin, Effect, GateRequest, LinksNeeded, Refusal
from engines.loop.runs import Run
from engines.loop.values import Call, Caller, FileRef, Json, Outcome
from engines.ports import Listener, ignore
from orchestrator.app import accounts, catalog, store
from orchestrator.app.process import Process
from orchestrator.audit.log import record_decision
from orchestrator.files import File
from orchestrator.runners.contract import place_of, runner_of
from orchestrator.settings.core import CoreSettings
from orchestrator.settings.files import FileSettings


@dataclass
class LocalFiles:
    """The files of a run that has no conversation. They are only in memory."""

    limits: FileSettings = field(default_factory=FileSettings.load)
    by_id: dict[str, File] = field(default_factory=dict)

    def add(self, file: File) -> FileRef:
        self.limits.check_size(len(file.content))
        self.by_id[key := f"file-{secrets.token_hex(16)}"] = file
        return FileRef(key, file.name, file.media_type, len(file.content))

    async def add_output(self, run: Run, file: File) -> FileRef:
        return self.add(file)

    def read_input(self, run: Run, file: FileRef) -> bytes:
        return self.by_id[file.id].content


async def run_tool(
    name: str,
    arguments: str,
    caller: Caller,
    *,
    approve: bool,
    session_id: str = "",
    metadata: Json | None = None,
    on_progress: Listener = ignore,
    files: LocalFiles | None = None,
    attached: Sequence[FileRef] = (),
) -> Outcome:
    def hear(event: Event) -> None:
        if isinstance(event, StatusLine):
            on_progress(event.text)

    settings, run_id, name = CoreSettings.load(), f"run-{secrets.token_hex(16)}", callable_name(name)
    async with AsyncExitStack() as resources:
        process = Process(settings, "tool", resources)
        database, tools = await store.open_store(process), await catalog.open_catalog(process)
        credentials = accounts.build_credentials(process, database, tools)
        await credentials.upgrade()
        gate, bus = catalog.build_gate(tools, credentials.preflight), store.build_bus(process, database, None)
        launcher = catalog.build_launcher(
            process, database, tools, credentials.secrets, bus, None, files or LocalFiles()
        )
        request = GateRequest(caller, Call(run_id, name, arguments), CallOrigin.MODEL, "", "", run_id)
        decision = await gate.check(request)
        if isinstance(decision, ApprovalNeeded) and approve:
            request = replace(request, approved=decision.digest)
            decision = await gate.check(request)
        await database.write(record_decision, request, decision)
        match decision:
            case Refusal(outcome):
                return outcome
            case ApprovalNeeded():
                return Outcome("The call needs an approval.", "approval_needed")
            case LinksNeeded(_, instructions):
                return Outcome(instructions, "link_required")
        if decision.effect is not Effect.RUN or not runner_of(decision.entry).standalone:
            return Outcome(
                "It runs only in a conversation. Try it with `orchestrator chat`.", "not_a_local_tool"
            )
        place = place_of(settings.agent_data_dir)
        run = Run(run_id, "", "", "", caller, name, decision.arguments, decision.launcher, place, clock.now())
        run = replace(
            run, plain=decision.plain, links=decision.links, session_id=session_id, metadata=metadata or {}
        )
        run = replace(run, files=tuple(attached))
        await resources.enter_async_context(bus.listen(run.turn_id, hear))
        found = None
        try:
            found = await launcher.launch(decision, run)
        finally:
            if found is None:
                await launcher.stop(run)
            await launcher.release(run)
        return found if isinstance(found, Outcome) else Outcome("No outcome came.", "outcome_unknown")
