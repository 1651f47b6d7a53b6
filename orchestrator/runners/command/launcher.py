"""Runs `command` tools as detached processes, so that a restart neither ends nor repeats one."""

import asyncio
import time
from dataclasses import replace

from bridge.events import Failed, Succeeded
from engines import clock
from engines.loop.arguments import INVALID_ARGUMENTS
from engines.loop.events import StatusLine
from engines.loop.gate import Permit
from engines.loop.runs import OUTCOME_UNKNOWN, AgentRequest, Run, RunState
from engines.loop.values import Outcome
from orchestrator.files import File
from orchestrator.runners.command import CommandTool, folders
from orchestrator.runners.command.stdout_events import EventReader
from orchestrator.runners.contract import LaunchRefused, RunnerContext, place_of, tool_data_dir
from orchestrator.runners.processes.command_line import MAX_ARGUMENT_BYTES, environment, program_line
from orchestrator.runners.processes.detached import POLL_SECONDS, Processes, ProcessState
from orchestrator.runners.results import MAX_STATUS_CHARS, Results, can_be_passed, input_text
from orchestrator.store import runs
from orchestrator.trace_context import trace_environment

MAX_STATUSES_AT_ONCE = 20
MAX_ERROR_CHARS = 4000
UNKNOWN_RUN_SECONDS = 60
"""How long a run that the store lacks keeps its output. `orchestrator tool run` needs it for a moment."""


class CommandLauncher:
    def __init__(self, context: RunnerContext) -> None:
        self._settings, self._secrets, self._bus = context.settings, context.secrets, context.bus
        self._database, self._files = context.database, context.files
        self._place = place_of(context.data_dir)
        self._tool_data = tool_data_dir(context.data_dir)
        self._results = Results.of(context)
        self._processes = Processes(context.data_dir / "runs" / "command", context.settings)
        self._watchers: dict[str, asyncio.Task[Outcome | RunState]] = {}
        self._unknown_since: dict[str, float] = {}

    async def launch(self, permit: Permit, run: Run) -> Outcome | RunState:
        if run.place != self._place and not run.idempotent:
            return RunState.UNKNOWN
        found: Outcome | RunState = RunState.NOT_STARTED
        # Another process that only looks at the lock can make a start miss it.
        for _ in range(5):
            started = False
            state = self._processes.state(run.id)
            if state is ProcessState.ABSENT or (state is ProcessState.LOST and run.idempotent):
                try:
                    started = await self._start(permit, run)
                except LaunchRefused as refusal:
                    return refusal.outcome
            found = await self._follow(run)
            if started or not (found is RunState.NOT_STARTED or self._may_repeat(run)):
                break
        if found is RunState.NOT_STARTED:
            return Outcome("The command could not be started. Is the data folder full?", "launch_failed")
        return found

    async def attach(self, run: Run) -> Outcome | RunState:
        if run.place != self._place:
            return RunState.UNKNOWN
        found = await self._follow(run)
        # The files are not synced, so after a power cut their absence proves nothing.
        if found is RunState.NOT_STARTED and run.started_at < _booted_at():
            return RunState.UNKNOWN
        return found

    async def stop(self, run: Run) -> None:
        await self._processes.stop(run.id, "cancelled")

    async def answer(self, run: Run, request: AgentRequest, outcome: Outcome) -> None:
        """Do nothing, since a command never asks."""

    async def release(self, run: Run) -> None:
        self._processes.release(run.id)

    async def remove_leftovers(self) -> None:
        """Release the runs that a crash left behind. Their output is unmasked, and can hold a credential."""
        over = ProcessState.ENDED, ProcessState.LOST
        ended = [run for run in self._processes.ids() if self._processes.state(run) in over]
        finished = await self._database.read(runs.finished, ended) if ended else {}
        now = time.monotonic()
        self._unknown_since = {run: self._unknown_since.get(run, now) for run in ended if run not in finished}
        for run in ended:
            if finished.get(run) or now - self._unknown_since.get(run, now) > UNKNOWN_RUN_SECONDS:
                self._processes.release(run)

    def _may_repeat(self, run: Run) -> bool:
        return run.idempotent and self._processes.state(run.id) is ProcessState.LOST

    async def _start(self, permit: Permit, run: Run) -> bool:
        tool = permit.entry
        if not isinstance(tool, CommandTool) or tool.folder is None:
            raise LaunchRefused(f'"{run.name}" is not a command tool from a catalog folder.')
        argument = _last_argument(tool, permit, run)
        env = environment(tool) | await self._secrets.reveal(permit, run)
        env |= {
            "AGENT_RUN_ID": run.id,
            "AGENT_SUBJECT": run.caller.subject,
            "AGENT_TOOL_DATA_DIR": str(self._tool_data),
            **trace_environment(),
        }
        try:
            folder = self._processes.folder(run.id)
            if run.files and self._files:
                await asyncio.to_thread(folders.copy_inputs, folder, run, self._files)
            if (state := self._processes.state(run.id)) is ProcessState.RELEASED:
                self._processes.release(run.id)  # It was stopped meanwhile, and the copies must not stay.
                return False
            env |= folders.make_folders(folder, is_repeat=state is ProcessState.LOST and run.idempotent)
            return self._processes.start(
                run.id,
                [*program_line(tool.command + tool.args, tool.folder.absolute(), env["PATH"]), argument],
                cwd=tool.folder,
                env=env,
                timeout=tool.timeout_seconds or self._settings.agent_tool_timeout_seconds,
                again_if_lost=run.idempotent,
            )
        except (OSError, ValueError) as error:
            raise LaunchRefused(f"The command could not be started: {error}") from None

    async def _follow(self, run: Run) -> Outcome | RunState:
        """Wait for the run. Its watcher outlives a caller that stops waiting, so the time-out still holds."""
        watcher = self._watchers.get(run.id)
        if watcher is None or watcher.done():
            watcher = self._watchers[run.id] = asyncio.create_task(self._watch(run))
        return await asyncio.shield(watcher)

    async def _watch(self, run: Run) -> Outcome | RunState:
        events = EventReader()
        waiting = asyncio.create_task(self._processes.wait(run.id))
        try:
            while not (await asyncio.wait([waiting], timeout=POLL_SECONDS))[0]:
                if events.speaks_events is not False:
                    printed = self._processes.output(run.id, "out", events.offset)
                    await self._publish(run, events.feed(printed))
            if waiting.result() is ProcessState.ABSENT:
                return RunState.NOT_STARTED
            return await self._outcome(run, events)
        finally:
            waiting.cancel()
            del self._watchers[run.id]

    async def _publish(self, run: Run, statuses: list[str]) -> None:
        for status in statuses[-MAX_STATUSES_AT_ONCE:]:
            masked = await self._secrets.mask(run, status)
            self._bus.publish(run.turn_id, StatusLine(masked[:MAX_STATUS_CHARS]))

    async def _outcome(self, run: Run, events: EventReader) -> Outcome | RunState:
        out, err = self._processes.output(run.id, "out"), self._processes.output(run.id, "err")
        status, reason = self._processes.exit_status(run.id), self._processes.stop_reason(run.id)
        files = await self._returned(run)
        # Checked last: the files may have been going.
        if self._processes.state(run.id) is ProcessState.RELEASED:
            return RunState.UNKNOWN
        await self._publish(run, events.feed(out[events.offset :], last=True))

        match events.outcome:
            case Succeeded() as event:
                return await self._success(run, event.text, files, is_string=isinstance(event.result, str))
            case Failed() as event:
                return await self._results.failure(run, event.code, event.message)
        if status is None and not reason:
            return RunState.UNKNOWN
        printed = "" if events.speaks_events else out.decode("utf-8-sig", errors="replace").rstrip("\r\n")
        if status == 0 and not reason and not events.speaks_events:
            return await self._success(run, printed, files)

        if reason == "output_too_large":
            # The limit cuts at any byte, and the first part of a credential is not masked.
            printed, err = printed[: len(printed) // 2], b""
        # The cause of a crash is at the end of what it printed.
        errors = (await self._secrets.mask(run, err.decode(errors="replace")))[-MAX_ERROR_CHARS:].strip()
        code, heading = self._explain(status, reason)
        return await self._results.failure(run, code, "\n".join(filter(None, [heading, errors, printed])))

    async def _returned(self, run: Run) -> list[File]:
        folder = self._processes.folder(run.id)
        if not (self._files and (names := folders.output_names(folder))):
            return []
        most = self._files.limits.agent_max_file_bytes
        return await asyncio.to_thread(folders.read_outputs, folder, names, most)

    async def _success(self, run: Run, text: str, files: list[File], *, is_string: bool = True) -> Outcome:
        outcome = await self._results.success(run, text, is_string=is_string, files=files)
        return outcome if can_be_passed(outcome.continuation) else replace(outcome, continuation="")

    def _explain(self, status: int | None, reason: str) -> tuple[str, str]:
        if reason:
            limit = self._settings.agent_tool_max_output_bytes
            cause = {"timeout": "ran out of time", "output_too_large": f"printed more than {limit} bytes"}
            stopped = f"The command {cause.get(reason, 'was cancelled')} and was stopped."
            return reason, f"{stopped} It may have done part of its work."
        if status == 0:
            return OUTCOME_UNKNOWN, "The command ended without a `succeeded` or `failed` event."
        return "tool_failed", f"The command exited with status {status}."


def _last_argument(tool: CommandTool, permit: Permit, run: Run) -> str:
    text = input_text(tool, permit, run)
    if text.startswith("-") and (tool.command + tool.args)[-1] != "--":
        raise LaunchRefused(
            'The input starts with "-", so it could be taken for an option.', INVALID_ARGUMENTS
        )
    if "\0" in text:
        raise LaunchRefused("The input holds a NUL character, which no command can take.", INVALID_ARGUMENTS)
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise LaunchRefused("The input holds half of a surrogate pair.", INVALID_ARGUMENTS) from None
    if size > MAX_ARGUMENT_BYTES:
        raise LaunchRefused(
            f"The input is {size} bytes; a command takes at most {MAX_ARGUMENT_BYTES}.", INVALID_ARGUMENTS
        )
    return text


def _booted_at() -> float:
    return clock.now() - time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))
