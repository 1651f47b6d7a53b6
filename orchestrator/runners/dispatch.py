"""The `Launcher` port: hands each run to the launcher that it names."""

import logging
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from engines.loop.gate import Permit
from engines.loop.runs import AgentRequest, Run, RunState
from engines.loop.values import Outcome
from engines.ports import Launcher, StoreUnavailable, Superseded, SuspendingLauncher

log = logging.getLogger(__name__)


class Launchers:
    def __init__(self, by_name: Mapping[str, Launcher]) -> None:
        self._by_name = dict(by_name)

    async def launch(self, permit: Permit, run: Run) -> Outcome | RunState:
        if (launcher := self._by_name.get(run.launcher)) is None:
            return Outcome(
                f'"{run.name}" needs the "{run.launcher}" launcher, which this service does not have. '
                "Check AGENT_LAUNCHER and AGENT_NATS_URL.",
                "launcher_unavailable",
            )
        with _contained("launch", run):
            return await launcher.launch(permit, run)
        # The run may have begun before the fault, and only its launcher can tell.
        found = await self.attach(run)
        if found is RunState.NOT_STARTED:
            return Outcome(
                f'"{run.name}" could not be started; the service\'s log says why.', "launch_failed"
            )
        return found

    async def attach(self, run: Run) -> Outcome | RunState:
        """Find a run again. One whose launcher is missing may well have begun, so its state is unknown."""
        if launcher := self._by_name.get(run.launcher):
            with _contained("attach", run):
                return await launcher.attach(run)
        return RunState.UNKNOWN

    async def stop(self, run: Run) -> None:
        if launcher := self._by_name.get(run.launcher):
            with _contained("stop", run):
                await launcher.stop(run)

    async def answer(self, run: Run, request: AgentRequest, outcome: Outcome) -> None:
        """Pass an answer on. Errors are raised, since the agent waits for ever unless the step retries."""
        if launcher := self._by_name.get(run.launcher):
            await launcher.answer(run, request, outcome)

    async def suspend(self, run: Run) -> None:
        launcher = self._by_name[run.launcher]
        assert isinstance(launcher, SuspendingLauncher), "only such a launcher may say ASKING"
        await launcher.suspend(run)

    async def release(self, run: Run) -> None:
        if launcher := self._by_name.get(run.launcher):
            with _contained("release", run):
                await launcher.release(run)


@contextmanager
def _contained(action: str, run: Run) -> Iterator[None]:
    try:
        yield
    except (StoreUnavailable, Superseded):
        # It says nothing about the run, and the step is taken again.
        raise
    except Exception as error:
        # Where, but not what it said: that may quote a credential.
        where = "".join(traceback.format_tb(error.__traceback__)).rstrip()
        log.error(
            "%s of run %s (%s) raised %s at:\n%s", action, run.id, run.name, type(error).__name__, where
        )
