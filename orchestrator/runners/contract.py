"""What a kind of tool or agent declares, and what its launcher is given. docs/runners.md has an example."""

import hashlib
import json
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol

from engines.loop.gate import Link, Permit
from engines.loop.runs import Run
from engines.loop.values import FileRef, Outcome
from engines.ports import Bus, Launcher
from orchestrator.catalog.entries import Resource
from orchestrator.catalog.snapshot import CatalogSource
from orchestrator.files import File
from orchestrator.keys import random_file
from orchestrator.settings.core import CoreSettings
from orchestrator.settings.files import FileSettings
from orchestrator.settings.tools import ToolSettings

if TYPE_CHECKING:
    from orchestrator.conversations.run_reports import RunReports
    from orchestrator.store.database import Database


class LaunchRefused(Exception):
    """Nothing was started, and repeating the call will not help. The message is fit for a user."""

    def __init__(self, message: str, code: str = "launch_failed") -> None:
        super().__init__(message)
        self.outcome = Outcome(message, code)


@dataclass(frozen=True, slots=True)
class Cancellation:
    """The right to call off a run's work with the accounts that its permit named. It launches nothing.

    The gate is not asked, since a run that it now refuses is one that must be stopped.
    """

    entry: object
    """The entry as the catalog has it now, which may name another server than the run's."""
    links: tuple[Link, ...]


Grant = Permit | Cancellation
"""What credentials are given for."""


class Secrets(Protocol):
    """The one way in which a launcher gets a credential, or hides one."""

    async def reveal(self, permit: Grant, run: Run) -> dict[str, str]:
        """The run's linked credentials and local `secretEnv`, by variable. Raises `LaunchRefused`."""

    async def refresh(self, run: Run) -> None:
        """Refresh those of the run's linked credentials that have expired since the gate saw to them."""

    async def mask(self, run: Run, text: str) -> str:
        """Hide the run's credentials in what it printed. Call it before cutting the text short."""

    async def mask_piece(self, run: Run, text: str) -> tuple[str, str]:
        """Mask streamed text: give what can be shown now, and what must wait for the next piece."""


class RunFiles(Protocol):
    """Where the files of a run's conversation are."""

    @property
    def limits(self) -> FileSettings: ...

    async def add_output(self, run: Run, file: File) -> FileRef:
        """Keep a file that the run returned, or raise `TooLarge`."""

    def read_input(self, run: Run, file: FileRef) -> bytes | None:
        """The content of one of `run.files`, or None if it was deleted. This blocks."""


@dataclass(frozen=True)
class RunnerContext:
    settings: ToolSettings
    data_dir: Path
    database: "Database"
    secrets: Secrets
    bus: Bus
    catalog: CatalogSource
    repeat: Callable[[str, Callable[[], Awaitable[None]], float], None]
    """A function that adds a background loop, given its name, its work and the seconds between two runs."""
    remote: Launcher | None
    """The launcher that Jobs and pod agents share. `orchestrator tool run` has none."""
    reports: "RunReports | None" = None
    """Where the outcome of a run that is ELSEWHERE goes. `orchestrator tool run` has none."""
    files: RunFiles | None = None


class Runner(Resource):
    """One kind of tool or agent. It also extends `Tool`, `Agent` or `ToolServer`, and adds its own fields."""

    selected_by: ClassVar[tuple[str, ...]] = ()
    """The keys of `spec` that select this runner. One with no keys gets the manifests that no other does."""
    from_cluster: ClassVar[bool] = False
    """Whether it may be read from a cluster. One that runs code beside the service's keys may not."""
    launcher: ClassVar[str]
    """The name of its launcher, which is stored with each run and so can never change."""
    in_process: ClassVar[bool] = True
    """Whether its code runs in the service, whose own output must then be masked."""
    standalone: ClassVar[bool] = False
    """Whether `orchestrator tool run` can run it, with no server and no conversation."""
    tags: ClassVar[tuple[str, ...]] = ()
    """The labels that the catalog page shows to everyone who may use it."""

    @classmethod
    def build_launcher(cls, context: RunnerContext) -> Launcher | None:
        """Build its launcher, if it has one of its own. Import it here, so that `check` need not."""
        return None

    @property
    def program(self) -> str:
        """What a tool runs, as the approvals page shows it to the manifest's approvers."""
        return ""

    def missing_settings(self, core: CoreSettings) -> Iterable[tuple[str, str]]:
        """What `doctor` reports: a plural noun for what cannot be launched, and the setting that it lacks."""
        return ()

    @property
    def what_runs(self) -> str:
        """Every field but those marked `NotInDigest`, as JSON."""
        # Defaults are left out, so that a release that adds a field voids no open approval.
        return json.dumps(self.model_dump(mode="json", exclude_defaults=True, by_alias=True), sort_keys=True)

    @property
    def digest(self) -> str:
        """A hash of `what_runs`. An approval holds only while it stays the same."""
        return hashlib.sha256(self.what_runs.encode()).hexdigest()


def runner_of(entry: object) -> Runner:
    if not isinstance(entry, Runner):
        raise TypeError(f"{type(entry).__name__} is not declared as a runner, so it cannot be launched.")
    return entry


def place_of(data_dir: Path) -> str:
    """The name of the disk that holds this process's runs."""
    return random_file(data_dir / "place", 16).strip()


def tool_data_dir(data_dir: Path) -> Path:
    path = data_dir.absolute() / "tools"
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path
