"""Imports a graph's module under its own name, as its project expects.

Tools' modules get private names, which change with each import. A checkpoint names the classes in its state,
so a graph's must have the same name in every process.
"""

import importlib
import importlib.util
import inspect
import os
import sys
import threading
from contextvars import Context
from functools import partial, reduce
from pathlib import Path
from types import ModuleType

from dotenv import dotenv_values

from orchestrator.catalog.code import CodeError
from orchestrator.catalog.importer import Stamp, stamp_of
from orchestrator.catalog.problems import BrokenEntry, did_you_mean
from orchestrator.catalog.sources import Sources
from orchestrator.runners.graph import GraphAgent
from orchestrator.runners.graph.targets import Target

_OURS = ("orchestrator", "engines", "bridge")
_lock = threading.Lock()
_targets: dict[tuple[Path | None, str, tuple[str, ...]], Target] = {}
_imported: dict[str, tuple[str, Stamp]] = {}
"""The file of each of the projects' own modules, as it was when it was imported."""


def resolve(agent: GraphAgent, sources: Sources) -> Target:
    """Import the graph for the catalog, which is reloaded if its files change. Raises `BrokenEntry`."""
    if agent.env_file:
        sources.watch(agent.env_file)
    for path in _candidates(agent):
        sources.watch(path)
    try:
        target = sources.call(partial(Context().run, _load, agent), agent.graph, "graph")
    except CodeError as error:
        place = f"{error.place}: " if error.place else ""
        cause = str(error).removesuffix(".")
        raise BrokenEntry(f'graph names "{agent.graph}", which does not load: {place}{cause}.') from None
    finally:
        for file, _ in _imported.copy().values():
            sources.watch(file)
    target.check(agent.context)
    if agent.tool_refs and target.is_graph:
        sources.notice(
            'toolRefs reach a graph that is already built only as config["configurable"]["tools"].'
        )
    return target


def target_of(agent: GraphAgent) -> Target:
    """The graph as the catalog last loaded it."""
    return _targets[agent.folder, agent.graph, agent.python_path]


def roots_of(agent: GraphAgent) -> list[Path]:
    assert agent.folder
    return [Path(os.path.abspath(agent.folder / each)) for each in agent.python_path or (".",)]


def _load(agent: GraphAgent) -> Target:
    with _lock:
        _forget_if_edited()
    _export_env(agent)
    roots, before = roots_of(agent), set(sys.modules)
    try:
        module, attribute = _import(agent, roots), agent.graph.rpartition(":")[2]
        if not hasattr(module, first := attribute.partition(".")[0]):
            remedy = did_you_mean(first, dir(module), "Define it at the top level.")
            raise BrokenEntry(f'graph names "{first}", which {module.__file__} does not define. {remedy}')
        found = reduce(getattr, attribute.split("."), module)
        described = inspect.getdoc(found) if inspect.isroutine(found) else module.__doc__
        target = Target(agent.graph, found, (described or "").strip().partition("\n\n")[0])
    except BrokenEntry:
        raise
    except BaseException as error:
        _note_files_in(error, roots)
        raise CodeError(error, Path(os.path.commonpath(roots))) from None
    finally:
        for name in sys.modules.keys() - before:
            _note(name, getattr(sys.modules.get(name), "__dict__", {}).get("__file__"), roots)
    _targets[agent.folder, agent.graph, agent.python_path] = target
    return target


def _export_env(agent: GraphAgent) -> None:
    """Export the project's variables, since graphs build their clients while they are imported."""
    # As `load_dotenv` does. A scripted test sets it, so as to read none of the developer's keys.
    disabled = os.environ.get("PYTHON_DOTENV_DISABLED", "").casefold() in ("1", "true", "t", "yes", "y")
    if disabled or not (agent.env_file and agent.folder):
        return
    try:
        values = dotenv_values(agent.folder / agent.env_file, encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise BrokenEntry(f"envFile names {agent.env_file}, which cannot be read: {cause}.") from None
    for name, value in values.items():
        if value:  # Templates list every key with no value, and an empty one would hide a later one.
            os.environ.setdefault(name, value)


def _candidates(agent: GraphAgent) -> list[Path]:
    """The files that the graph's module may be."""
    assert agent.folder
    source = agent.graph.rpartition(":")[0]
    if source.endswith(".py"):
        return [Path(os.path.abspath(agent.folder / source))]
    stems = (root.joinpath(*source.split(".")) for root in roots_of(agent))
    return [file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py"))]


def _import(agent: GraphAgent, roots: list[Path]) -> ModuleType:
    name = agent.graph.rpartition(":")[0]
    file = next(filter(os.path.isfile, _candidates(agent)), None)
    if name.endswith(".py"):
        if file is None:
            raise BrokenEntry(
                f"graph names {name}, which does not exist. Paths start at the manifest's folder."
            )
        root = _root_of(file, roots)
        name = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
        roots.append(root)
    # At the end, so that a project's `email.py` hides nothing from the rest of the process.
    sys.path.extend(str(root) for root in dict.fromkeys(roots) if str(root) not in sys.path)
    importlib.invalidate_caches()
    if file is None or _is_found_as(name, file):
        return importlib.import_module(name)
    # Another project, or an installed package, has the name.
    name = f"_graph_{agent.name.replace('-', '_')}"
    if getattr(sys.modules.get(name), "__file__", None) != str(file):
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _root_of(file: Path, roots: list[Path]) -> Path:
    """The folder from which a file has its dotted name: the nearest above it that is not a package."""
    plain = [folder for folder in file.parents if not (folder / "__init__.py").is_file()]
    return next((folder for folder in plain if folder in roots), plain[0])


def _is_found_as(name: str, file: Path) -> bool:
    top = name.partition(".")[0]
    spec = importlib.util.find_spec(top)
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return any(place and file.resolve().is_relative_to(Path(place).resolve()) for place in places)


def _note(name: str, file: str | None, roots: list[Path]) -> None:
    if file and name.partition(".")[0] not in _OURS:
        inside = (Path(file).relative_to(root) for root in roots if Path(file).is_relative_to(root))
        if any("site-packages" not in each.parts for each in inside):
            _imported[name] = file, stamp_of(file)


def _note_files_in(error: BaseException, roots: list[Path]) -> None:
    """Note the files of an import that failed, so that mending one reloads the catalog."""
    frames = inspect.getinnerframes(error.__traceback__, 0) if error.__traceback__ else []
    for file in (*(frame.filename for frame in frames), getattr(error, "filename", None)):
        _note(f"<{file}>", file if isinstance(file, str) else None, roots)


def _forget_if_edited() -> None:
    """After an edit, have the projects' modules imported anew. Runs in flight keep the old ones."""
    edited = [file for file, stamp in _imported.values() if stamp_of(file) != stamp]
    for file in edited:
        # Python's own cache misses an edit of the same size within the same second.
        Path(importlib.util.cache_from_source(file)).unlink(missing_ok=True)
    while edited and _imported:
        sys.modules.pop(_imported.popitem()[0], None)
