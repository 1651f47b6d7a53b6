"""Processes that outlive us, start at most once, and can be found again by any process on this disk.

Each has a folder. A small shell supervisor inherits the lock on `lock` and hands it down, writes `pid`
before the command begins and `exit` after it ends, and copies its output to `out` and `err`. So:

    exit written    ended           locked              running
    pid, no lock    lost            no pid, no lock     never began

The supervisor writes the claim, not we: if we died between claim and start, the command would never run.
"""

import asyncio
import fcntl
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import Literal

from engines import background, clock
from orchestrator.runners.processes.tombstones import Tombstones
from orchestrator.settings.tools import ToolSettings

POLL_SECONDS = 0.1
_DRAIN_SECONDS = 1.0
_ORPHAN_SECONDS = 30 * 24 * 3600

# It sets no variable, which could overwrite one meant for the command. `exec` keeps builtins from shadowing
# commands. The size limit is on `cat` alone, so it holds while we are dead and spares the command's files.
_SUPERVISOR = """
trap : TERM; exec 9<&0 </dev/null; echo $$ >"$0/pid" || exit
keep() {{ trap '' TERM XFSZ; ulimit -f {blocks}; exec {cat} >"$0/$1"; }}
run() {{ trap : TERM; (exec "$@" 2>&4 >&3 3>&- 4>&-); echo $? >"$0/exit"; }}
{{ trap : TERM; run "$@" 4>&1 | keep err; }} 3>&1 | keep out
"""

Stream = Literal["out", "err"]


class ProcessState(Enum):
    ABSENT = "absent"
    RUNNING = "running"
    ENDED = "ended"
    """The process has an exit status, or a reason why it was stopped."""
    LOST = "lost"
    """The process began, and vanished with its supervisor."""
    RELEASED = "released"


class Processes:
    """The detached processes under one folder. Ids must be usable as file names."""

    def __init__(self, root: Path, settings: ToolSettings) -> None:
        self._root = root.absolute() / "live"
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._released = Tombstones(root.absolute() / "released")
        self._max_output_bytes = settings.agent_tool_max_output_bytes
        self._stop_seconds = settings.agent_tool_stop_seconds
        cat = shutil.which("cat", path=os.defpath) or shutil.which("cat")
        self._script = _SUPERVISOR.format(blocks=self._max_output_bytes // 512 + 1, cat=cat)
        self._children: dict[str, asyncio.Event] = {}
        self._release_orphans()

    def ids(self) -> list[str]:
        """The ids of the runs that are not yet released."""
        return os.listdir(self._root)

    def folder(self, run_id: str) -> Path:
        """A run's folder. Whatever else is put there goes when the run is released."""
        return self._root / run_id

    def start(
        self,
        run_id: str,
        argv: Sequence[str],
        *,
        cwd: Path | None,
        env: Mapping[str, str],
        timeout: float,
        again_if_lost: bool = False,
    ) -> bool:
        """Start a process, and return whether this call did. After `OSError` or `ValueError`, none began."""
        folder = self._root / run_id
        if run_id in self._released:
            return False
        folder.mkdir(exist_ok=True)
        with open(folder / "lock", "ab", buffering=0) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            state = self._state_when_free(run_id)
            if state is ProcessState.LOST and again_if_lost:
                for name in ("pid", "out", "err"):
                    (folder / name).unlink(missing_ok=True)
            elif state is not ProcessState.ABSENT:
                return False
            (folder / "deadline").write_text(repr(clock.now() + timeout))
            child = subprocess.Popen(
                ["/bin/sh", "-c", self._script, str(folder), *argv],
                stdin=lock,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                cwd=cwd,
                env=env,
                start_new_session=True,
            )
        self._notice_end(run_id, child)
        return True

    def state(self, run_id: str) -> ProcessState:
        try:
            with open(self._root / run_id / "lock", "rb", buffering=0) as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                return self._state_when_free(run_id)
        except FileNotFoundError:
            return ProcessState.RELEASED if run_id in self._released else ProcessState.ABSENT
        except BlockingIOError:
            # A child left in the background keeps the lock; but so does `cat`, until it has written all.
            with suppress(FileNotFoundError):
                exit_file = os.stat(self._root / run_id / "exit")
                if exit_file.st_size and abs(clock.now() - exit_file.st_mtime) > _DRAIN_SECONDS:
                    return ProcessState.ENDED
            return ProcessState.RUNNING

    async def wait(self, run_id: str) -> ProcessState:
        """Wait until the process ends, and meanwhile enforce its time-out and its limit on output."""
        if run_id in self._children:
            await background.sleep(POLL_SECONDS, self._children.get(run_id))
        while (state := self.state(run_id)) is ProcessState.RUNNING:
            if reason := self._reason_to_stop(run_id):
                await self.stop(run_id, reason)
            await background.sleep(POLL_SECONDS, self._children.get(run_id))
        return state

    async def stop(self, run_id: str, reason: str = "stopped") -> None:
        """End the whole process group, or keep it from ever starting. One that has ended is left as it is."""
        if run_id in self._released or self.exit_status(run_id) is not None:
            return
        folder = self._root / run_id
        folder.mkdir(exist_ok=True)
        (folder / "lock").touch()
        if self.state(run_id) is ProcessState.LOST:
            return
        if not self.stop_reason(run_id):
            (folder / "stopped").write_text(reason)
        group = None
        give_up = time.monotonic() + self._stop_seconds
        try:
            # The pid is trusted only while the lock is held: after that it may be someone else's.
            while self.state(run_id) is ProcessState.RUNNING:
                if group is None and (pid := self._note(run_id, "pid")):
                    group = int(pid)
                    _signal(group, signal.SIGTERM)
                if group is not None and time.monotonic() >= give_up:
                    break
                await asyncio.sleep(0.01)
        finally:
            if group is not None:
                _signal(group, signal.SIGKILL)

    def exit_status(self, run_id: str) -> int | None:
        status = self._note(run_id, "exit")
        return int(status) if status else None

    def stop_reason(self, run_id: str) -> str:
        """The reason that `stop` was given, `timeout`, `output_too_large`, or "" if it ended by itself."""
        return self._note(run_id, "stopped") or ("output_too_large" if self._overflowed(run_id) else "")

    def output(self, run_id: str, stream: Stream, offset: int = 0) -> bytes:
        try:
            with open(self._root / run_id / stream, "rb", buffering=0) as file:
                file.seek(offset)
                return file.readall()
        except FileNotFoundError:
            return b""

    def release(self, run_id: str) -> None:
        """Delete a run's files, and remember that it must not start again. This stops nothing."""
        self._released.add(run_id)
        shutil.rmtree(self._root / run_id, ignore_errors=True)

    def _release_orphans(self) -> None:
        """Release old runs, which a crash between storing an outcome and releasing it leaves behind."""
        for run_id in self.ids():
            with suppress(FileNotFoundError):
                age = clock.now() - os.path.getmtime(self._root / run_id)
                if age > _ORPHAN_SECONDS and self.state(run_id) is not ProcessState.RUNNING:
                    self.release(run_id)

    def _state_when_free(self, run_id: str) -> ProcessState:
        if run_id in self._released:
            return ProcessState.RELEASED
        if self._note(run_id, "exit") or self._note(run_id, "stopped"):
            return ProcessState.ENDED
        return ProcessState.LOST if self._note(run_id, "pid") else ProcessState.ABSENT

    def _reason_to_stop(self, run_id: str) -> str:
        deadline = self._note(run_id, "deadline")
        return self.stop_reason(run_id) or ("timeout" if deadline and clock.now() > float(deadline) else "")

    def _overflowed(self, run_id: str) -> bool:
        for stream in ("out", "err"):
            with suppress(FileNotFoundError):
                if os.path.getsize(self._root / run_id / stream) > self._max_output_bytes:
                    return True
        return False

    def _note(self, run_id: str, name: str) -> str:
        try:
            with open(f"{self._root}/{run_id}/{name}", "rb", buffering=0) as file:
                return file.readall().decode().strip()
        except FileNotFoundError:
            return ""

    def _notice_end(self, run_id: str, child: subprocess.Popen[bytes]) -> None:
        """Reap the supervisor as it exits. Only it holds its standard output, so that pipe closes then."""
        assert child.stdout is not None
        loop, pipe = asyncio.get_running_loop(), child.stdout
        ended = self._children[run_id] = asyncio.Event()

        def reap() -> None:
            loop.remove_reader(pipe.fileno())
            pipe.close()
            child.wait()
            if self._children.get(run_id) is ended:
                del self._children[run_id]
            ended.set()

        loop.add_reader(pipe.fileno(), reap)


def _signal(group: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
