"""Users' code, imported once for the process, so that the catalog and the launchers share its modules."""

import itertools
import logging
import re
import traceback
from collections import defaultdict
from collections.abc import Callable
from contextvars import Context
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from bridge.errors import ToolError
from orchestrator.catalog.importer import Importer
from orchestrator.catalog.problems import BrokenEntry
from orchestrator.catalog.sharing import modules_used, with_neighbours
from orchestrator.catalog.threads import UserLoop, UserThreads, loop_for

if TYPE_CHECKING:
    from orchestrator.catalog.snapshot import CatalogSource

log = logging.getLogger(__name__)
T = TypeVar("T")

_PRIVATE_PACKAGE = re.compile(r"_catalog_[0-9a-f]{8}\.")


class CodeError(BrokenEntry):
    """Users' code raised an error while it was being loaded."""

    def __init__(self, error: BaseException, folder: Path) -> None:
        cause, self.trace = explain(error)
        super().__init__(cause)
        self.missing_module = (error.name or "") if type(error) is ModuleNotFoundError else ""
        places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        ours = [(Path(file), line) for file, line in places if Path(file).is_relative_to(folder)]
        ours = [(file, line) for file, line in ours if "site-packages" not in file.relative_to(folder).parts]
        self.place = f"{ours[-1][0].relative_to(folder)}:{ours[-1][1]}" if ours else ""
        """The last line of the folder's own code that ran."""


def explain(error: BaseException) -> tuple[str, str]:
    """An error's cause, and the traceback to log. A `ToolError` has none. This may run users' code."""
    try:
        if isinstance(error, ToolError):
            return str.__str__(str(error)), ""
        cause = _PRIVATE_PACKAGE.sub("", "".join(traceback.format_exception_only(error))).strip()
        return cause, "".join(traceback.format_exception(error))
    except BaseException:  # Its own `__str__` failed.
        return type(error).__name__, type(error).__name__


@dataclass
class Modules:
    """One import of users' modules, and what has been made of their attributes."""

    importer: Importer = field(default_factory=Importer)
    loops: dict[tuple[Path, str], UserLoop] = field(default_factory=dict)
    _prepared: dict[tuple[Path, str, object], tuple[Any, Any]] = field(default_factory=dict)

    def loaded(self, folder: Path, reference: str, prepare: Callable[[Any], T]) -> T | None:
        """What `load` gave before, if no file has changed since. This is quick enough for the event loop."""
        found, prepared = self._prepared.get((folder, reference, prepare), (None, None))
        return prepared if found is self.importer.loaded(folder, reference) else None

    def load(self, folder: Path, reference: str, prepare: Callable[[Any], T]) -> T:
        """Import the target and prepare it. This runs the author's code, so call it in a thread."""
        try:
            # In an empty context, or a module could keep its first caller's identity for everyone.
            found = Context().run(self.importer.load, folder, reference)
            prepared = Context().run(prepare, found)
        except BrokenEntry:
            raise
        except BaseException as error:
            raise CodeError(error, folder.absolute()) from None
        self._prepared[folder, reference, prepare] = found, prepared
        self.loops.pop((folder, reference), None)  # An edit may have changed what it imports.
        return prepared


copies: defaultdict[int, Modules] = defaultdict(Modules)
"""The imports, by number. The first is the usual one, and the rest stand in while its loop is blocked."""


class UserCode:
    """Gives a launcher the code that an entry names, and the event loop on which it must run."""

    def __init__(self, catalog: "CatalogSource") -> None:
        self._catalog = catalog

    async def load(
        self, folder: Path, reference: str, prepare: Callable[[Any], T], threads: UserThreads, copy: int = 0
    ) -> T:
        """Give `prepare` of the target, which is kept until an edit. Raises `BrokenEntry`."""
        modules = copies[copy]
        if (prepared := modules.loaded(folder, reference, prepare)) is not None:
            return prepared
        return await threads.call(modules.load, folder, reference, prepare)

    async def loop_of(self, folder: Path, reference: str, threads: UserThreads, copy: int = 0) -> UserLoop:
        loops = copies[copy].loops
        if (loop := loops.get((folder, reference))) is None:
            names = await threads.call(self._shared_modules, folder, reference)
            loop = loops[folder, reference] = loop_for(f"{name}#{copy}" if copy else name for name in names)
            if copy:
                log.warning("Blocked async code holds the loop of %s, which uses a spare copy.", reference)
        return loop

    def has_copies(self, folder: Path, reference: str) -> bool:
        """Whether a target that was loaded can be imported again. An installed module cannot."""
        return copies[0].importer.is_in(folder, reference)

    def _shared_modules(self, folder: Path, reference: str) -> set[str]:
        # Those of entries not yet called count too, since two loops cannot be joined later.
        entries = self._catalog.current.entries.values()
        others = {(each.folder, each.code.partition(":")[0]) for each in entries if each.code}
        return with_neighbours(modules_used(folder, reference), itertools.starmap(modules_used, others))
