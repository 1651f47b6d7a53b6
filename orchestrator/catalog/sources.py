"""The code and documents that manifests name, as an entry reads them while the catalog loads."""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import nullcontext, redirect_stdout
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from orchestrator.catalog.code import CodeError, copies
from orchestrator.catalog.importer import Stamp, stamp_of
from orchestrator.catalog.problems import BrokenEntry
from orchestrator.catalog.programs import module_files, validate_python
from orchestrator.catalog.threads import start_call

__all__ = ["BrokenEntry", "Dependencies", "Sources"]

T = TypeVar("T")

IMPORT_SECONDS = 60
"""The time that one module may take to import while the catalog loads."""

_late: dict[tuple[Path, str], tuple[Future[Any], "Dependencies"]] = {}
"""The imports that missed their deadline, by folder and module. Each holds a thread until it ends."""


@dataclass
class Dependencies:
    """What a catalog was built from, besides its manifests."""

    files: dict[str, Stamp] = field(default_factory=dict)
    late_imports: list[Future[Any]] = field(default_factory=list)

    def have_changed(self) -> bool:
        edited = any(stamp_of(path) != stamp for path, stamp in self.files.items())
        return edited or any(each.done() for each in self.late_imports)


@dataclass
class Sources:
    """One entry's way to its code and documents. The catalog is reloaded when any of them changes."""

    folder: Path
    dependencies: Dependencies = field(default_factory=Dependencies)
    thorough: bool = False
    """Whether to make the checks too that cost an import, and that serving can do without."""
    root: Path | None = None
    """The catalog's top folder."""
    notices: list[str] = field(default_factory=list)
    _watched: dict[str, Stamp] = field(default_factory=dict)

    def notice(self, message: str) -> None:
        self.notices.append(message)

    def watch(self, path: str | Path) -> Path:
        """Give a file's full path, and watch it. Call this before reading it, so that no edit is missed."""
        full = Path(os.path.normpath(self.folder / path))
        self._watched[str(full)] = self.dependencies.files.setdefault(str(full), stamp_of(str(full)))
        return full

    def find(self, reference: str, field: str = "python") -> None:
        """Watch the module of `module:attribute`, and see that both exist. This runs nothing."""
        for path in module_files(self.folder, reference):
            self.watch(path)
        if mistake := next(validate_python(reference, self.folder, field), None):
            raise BrokenEntry(mistake)

    def load(self, reference: str, prepare: Callable[[Any], T], field: str = "python") -> T:
        """Import `module:attribute` or `module`, and give `prepare` of it. Raises `BrokenEntry`."""
        self.find(reference, field)
        try:
            prepared = copies[0].loaded(self.folder, reference, prepare)
            load = partial(copies[0].load, self.folder, reference, prepare)
            return self.call(load, reference, field) if prepared is None else prepared
        except CodeError as error:
            for path in module_files(self.folder, error.missing_module) if error.missing_module else ():
                self.watch(path)
            place = f"{error.place}: " if error.place else ""
            cause = str(error).removesuffix(".")
            raise BrokenEntry(f'{field} names "{reference}", which does not load: {place}{cause}.') from None
        finally:
            self.dependencies.files = copies[0].importer.stamps(self.folder) | self.dependencies.files

    def call(self, function: Callable[[], T], reference: str, field: str = "python") -> T:
        """Give what a function that imports `reference` returns or raises, from a thread with a deadline."""
        key = self.folder, reference.partition(":")[0]
        future, read = _late.get(key, (None, Dependencies()))
        # One that is still late is not waited for again, by this entry or another, unless it was edited.
        if future is None or future.done() or read.have_changed():
            _late.pop(key, None)
            # A command's own output stays clean. Other threads' must not be diverted while serving.
            is_starting = threading.current_thread() is threading.main_thread()
            with redirect_stdout(sys.stderr) if is_starting else nullcontext():
                wait([future := start_call(function)], IMPORT_SECONDS)
            if future.done():
                result: T = future.result()
                return result
            _late[key] = future, Dependencies(copies[0].importer.stamps(self.folder) | self._watched)
        self.dependencies.late_imports.append(future)
        raise BrokenEntry(
            f'{field} names "{reference}", which did not load within {IMPORT_SECONDS:g} s. '
            "Move slow work from the top of the module into a function."
        )
