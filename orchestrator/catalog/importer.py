"""Imports `module:function` from a manifest's folder, without touching `sys.path`.

Each folder becomes a package with a private name, so two folders can both have `tools.py`, and an `email.py`
hides nothing from the rest of the process. Its modules get an `__import__` that looks among their siblings
first. After an edit the folder becomes a new package; calls in flight keep the old one.
"""

import builtins
import importlib
import os
import secrets
import sys
import threading
from collections.abc import Mapping, Sequence
from functools import reduce
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

Stamp = tuple[int, int, int] | None


class Importer:
    def __init__(self) -> None:
        self._current: dict[Path, _Package] = {}
        self._by_name: dict[str, _Package] = {}
        self._lock = threading.Lock()

    def loaded(self, folder: Path, reference: str) -> Any | None:
        """What `load` gave before, if no file has changed since. This is quick enough for the event loop."""
        package = self._current.get(folder)
        return package.found.get(reference) if package and not package.is_stale() else None

    def load(self, folder: Path, reference: str) -> Any:
        """Import `module:attribute`, or a module. This runs the author's code, so call it in a thread."""
        with self._lock:
            if not self._by_name:
                sys.meta_path.insert(0, self)
            package = self._current.get(folder)
            if package is None or package.is_stale():
                package = self._current[folder] = _Package(folder.absolute())
                self._by_name[package.name] = package
        name, _, attribute = reference.partition(":")
        module = importlib.import_module(package.home_of(name, package.name) + name)
        found = package.found[reference] = reduce(getattr, filter(None, attribute.split(".")), module)
        return found

    def stamps(self, folder: Path) -> dict[str, Stamp]:
        """The folder's files that have been imported, each as it was then."""
        package = self._current.get(folder)
        return package.stamps.copy() if package else {}

    def is_in(self, folder: Path, reference: str) -> bool:
        """Whether a target that was loaded is the folder's own, and not an installed one."""
        package = self._current[folder]
        return bool(package.home_of(reference.partition(":")[0], package.name))

    def find_spec(self, fullname: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package = self._by_name.get(fullname.partition(".")[0])
        return package.spec(fullname) if package else None


class _Package:
    def __init__(self, folder: Path) -> None:
        self.name = f"_catalog_{secrets.token_hex(4)}"
        self.found: dict[str, Any] = {}
        self.stamps: dict[str, Stamp] = {}
        self.builtins = {**vars(builtins), "__import__": self._import}
        self._folder = folder

    def is_stale(self) -> bool:
        return any(stamp_of(path) != stamp for path, stamp in self.stamps.copy().items())

    def spec(self, fullname: str) -> ModuleSpec | None:
        if source := self._source(fullname):
            return spec_from_file_location(fullname, source, loader=_Loader(fullname, source, self))
        if not self._path(fullname).is_dir():
            return None
        spec = ModuleSpec(fullname, None, is_package=True)
        spec.submodule_search_locations = [str(self._path(fullname))]
        return spec

    def home_of(self, name: str, importer: str) -> str:
        """The prefix under which `importer` finds `name`: beside it, in the folder, or ("") installed."""
        top = name.partition(".")[0]
        beside = importer.rpartition(".")[0]
        # As in Python itself, a folder of scripts has siblings and a regular package does not.
        homes = [beside, self.name] if "." in beside and not self._source(beside) else [self.name]
        for home in homes:
            # In `stripe.py`, `import stripe` can only mean the installed one.
            source = self._source(f"{home}.{top}")
            if source and (f"{home}.{top}" != importer or source.endswith("__init__.py")):
                return f"{home}."
        for home in homes:
            # A bare folder loses to an installed module, unless it has the very file that is asked for.
            if self._path(f"{home}.{top}").is_dir() and (
                (name != top and self._source(f"{home}.{name}")) or not _is_installed(top)
            ):
                return f"{home}."
        return ""

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        importer = (globals or {}).get("__name__", "")
        prefix = "" if level or not importer.startswith(self.name) else self.home_of(name, importer)
        module = builtins.__import__(prefix + name, globals, locals, fromlist or (), level)
        return sys.modules[prefix + name.partition(".")[0]] if prefix and not fromlist else module

    def _path(self, fullname: str) -> Path:
        return self._folder.joinpath(*fullname.split(".")[1:])

    def _source(self, fullname: str) -> str | None:
        path = self._path(fullname)
        candidates = (f"{path}/__init__.py", f"{path}.py") if "." in fullname else ()
        return next(filter(os.path.isfile, candidates), None)


class _Loader(SourceFileLoader):
    def __init__(self, fullname: str, path: str, package: _Package) -> None:
        super().__init__(fullname, path)
        self._package = package

    def get_code(self, fullname: str) -> CodeType:
        # No bytecode cache: it misses an edit of the same size made within the same second.
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        # Not in `get_code`, which Temporal's worker calls on every module, and which would then hide an edit.
        self._package.stamps[self.path] = stamp_of(self.path)
        vars(module)["__builtins__"] = self._package.builtins
        super().exec_module(module)


def _is_installed(name: str) -> bool:
    if name in sys.stdlib_module_names:
        return True
    spec = PathFinder.find_spec(name)
    return bool(spec and spec.origin) or getattr(sys.modules.get(name), "__file__", None) is not None


def stamp_of(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
