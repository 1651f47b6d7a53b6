"""`Harness`: the sandbox behind plain, blocking methods, so that a test needs no event loop."""

import asyncio
import math
import threading
from collections.abc import Coroutine, Mapping, Sequence
from contextlib import AsyncExitStack, nullcontext
from dataclasses import replace
from fnmatch import filter as matching
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar

from engines import clock
from orchestrator.catalog.entries import Agent
from orchestrator.catalog.problems import did_you_mean
from orchestrator.errors import OrchestratorError
from orchestrator.files import File
from orchestrator.runners.contract import tool_data_dir
from orchestrator.testing.opening import open_sandbox
from orchestrator.testing.own_models import keys_hidden, script_own_models
from orchestrator.testing.sandbox import DEFAULT_CALLER, Sandbox
from orchestrator.testing.script import Scripted, ScriptError, names_called, raisable
from orchestrator.testing.values import Caller, Prompt, Run, Turn, Wait

__tracebackhide__ = True
T = TypeVar("T")

TIMEOUT_SECONDS = 120


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """The loop of every harness. There is one, since the providers' SDKs keep clients for a whole process."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="orchestrator.testing", daemon=True).start()
    return loop


class Harness:
    """A catalog under the real loop, gate, store and runners. Each method returns once all is at rest."""

    def __init__(
        self,
        catalog: str | Path,
        *,
        caller: Caller = DEFAULT_CALLER,
        settings: Mapping[str, object] | None = None,
        real_model: bool = False,
        timeout: float = TIMEOUT_SECONDS,
    ) -> None:
        self._caller, self._moved, self._closed = _checked(caller), 0.0, False
        self._resources, self._isolation = AsyncExitStack(), nullcontext if real_model else keys_hidden
        if not real_model:  # A script is read in order, so sub-agents must ask in order.
            settings = {"AGENT_MAX_PARALLEL_AGENTS": 1, **(settings or {})}
        opening = open_sandbox(catalog, real_model=real_model, settings=settings, timeout=timeout)
        self._sandbox: Sandbox = self._run(self._resources.enter_async_context(opening))
        if not real_model:
            script_own_models(self._sandbox.recording)

    def script(self, *answers: Scripted, agent: str | None = None) -> None:
        """Add the model's next answers, for the orchestrator, an agent, or a tool that calls a model."""
        if (script := self._sandbox.recording.script) is None:
            raise ValueError("This harness has real_model=True, so it takes no script.")
        entries = self._sandbox.services.catalog.current.entries
        agents = [name for name, entry in entries.items() if isinstance(entry, Agent) or entry.code]
        if agent is not None and agent not in agents:
            raise ValueError(self._unknown("agent", agent, agents))
        entry = entries.get(agent or "")
        # A graph or a tool has tools of its own, which the catalog does not know.
        if entry is None or (isinstance(entry, Agent) and not entry.is_launched):
            for name in names_called(answers):
                # One that is quite unknown is how a test has the model invent a tool.
                if name not in entries and did_you_mean(name, entries, cutoff=0.9):
                    raise ValueError(self._unknown("tool, skill or agent", name, [*entries]))
        script.add(agent, [*map(raisable, answers)])

    def stub(self, name: str, result: object = "", *, linked: bool = True) -> None:
        """Answer the runs of a tool or agent, or of all that a pattern matches, without launching them."""
        if not matching(names := self._sandbox.launchable(), name):
            raise ValueError(self._unknown("tool or launched agent", name, names))
        self._sandbox.stubs.add(name, raisable(result), linked=linked)

    def link(self, provider: str, token: str = "a-test-token", *, caller: Caller | None = None) -> list[Turn]:
        """Link a caller's account, and give the turns that were waiting for it."""
        return self._run(self._sandbox.link(provider, token, _checked(caller or self._caller)))

    def say(
        self,
        text: str,
        *,
        caller: Caller | None = None,
        session: str = "test",
        agent: str | None = None,
        files: Sequence[File] = (),
    ) -> Turn:
        """Send a message, or the answer to a question. `agent` is what a client would name as its `model`."""
        return self._run(
            self._sandbox.say(text, _checked(caller or self._caller), session, agent, files=files)
        )

    def approve(
        self, wait: Wait | None = None, *, by: Caller | None = None, arguments: dict[str, Any] | None = None
    ) -> Turn:
        """Approve a call, by default the only one that waits, as someone who may. `arguments` edit it."""
        return self._run(self._sandbox.decide(self._approval(wait), True, by and _checked(by), "", arguments))

    def deny(self, wait: Wait | None = None, *, by: Caller | None = None, reason: str = "") -> Turn:
        """Deny a call, by default the only one that waits, as someone who may."""
        return self._run(self._sandbox.decide(self._approval(wait), False, by and _checked(by), reason))

    def advance(self, seconds: float = 0, *, hours: float = 0, days: float = 0) -> list[Turn]:
        """Move the service's clock on, and give the turns that expiries, wake-ups and schedules cause."""
        seconds += 3600 * (hours + 24 * days)
        if not 0 <= seconds < math.inf:
            raise ValueError("The clock only moves forward, and by a finite time.")
        self._require_open()
        self._moved += seconds
        clock.offset += seconds
        return [*self._run(self._sandbox.settle()).values()]

    @property
    def waits(self) -> list[Wait]:
        """The waits that are open, oldest first."""
        return self._run(self._sandbox.open_waits())

    @property
    def runs(self) -> list[Run]:
        """The runs that have ended, in the order in which they began."""
        return self._run(self._sandbox.runs())

    @property
    def prompts(self) -> list[Prompt]:
        """What the model has been shown, in order."""
        return [*self._sandbox.recording.prompts]

    @property
    def data_dir(self) -> Path:
        """The folder that tools know as their `data_dir`. It starts empty."""
        return tool_data_dir(self._sandbox.settings.agent_data_dir)

    def close(self) -> None:
        """Stop the service, remove its data, and put the clock back."""
        if not self._closed:
            try:
                self._run(self._resources.aclose())
            finally:
                self._closed = True
                clock.offset -= self._moved

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close()
        if kind is None:
            self._check_script()

    def _check_script(self) -> None:
        if (script := self._sandbox.recording.script) and (left := script.left_over()):
            raise ScriptError(left)

    def _approval(self, wait: Wait | None) -> str:
        if not isinstance(wait, Wait | None):
            raise TypeError(f"{wait!r} is not one of `waits`. Say who decides with by=Caller(...).")
        found = [wait] if wait else [each for each in self.waits if each.kind == "approval"]
        if not found:
            ran = [each.name for each in self.runs]
            raise AssertionError(f"No call waits for an approval. Open waits: {self.waits}. Runs: {ran}.")
        if found[1:]:
            calls = [each.call for each in found]
            raise AssertionError(f"Several calls wait for an approval: {calls}. Pass one of `waits`.")
        return found[0].id

    def _unknown(self, what: str, name: str, known: list[str]) -> str:
        down = (f'The server "{key}" is down: {why}' for key, why in self._sandbox.servers_down.items())
        return " ".join([f'The catalog has no {what} "{name}".', did_you_mean(name, known), *down]).strip()

    def _require_open(self) -> None:
        if self._closed:
            raise RuntimeError("This harness is closed.")
        if threading.current_thread().name == "orchestrator.testing":
            raise RuntimeError("A script or an async stub cannot call the harness, which is waiting for it.")

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        try:
            self._require_open()
        except RuntimeError:
            work.close()
            raise
        with self._isolation():
            future = asyncio.run_coroutine_threadsafe(work, _loop())
            try:
                return future.result()
            except (OrchestratorError, ScriptError) as error:  # Its message says it all.
                raise error.with_traceback(None) from None
            finally:
                future.cancel()


def _checked(caller: Caller) -> Caller:
    if not isinstance(caller, Caller) or isinstance(caller.roles, str):
        raise TypeError(f'{caller!r} is not a caller. Write one as Caller("maria", roles=("manager",)).')
    return replace(caller, roles=tuple(caller.roles))
