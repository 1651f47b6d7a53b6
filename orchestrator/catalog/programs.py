"""Checks that the code or URL that a manifest names is usable, without running or calling it."""

import os
import re
import shutil
import symtable
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source, find_spec
from pathlib import Path

from orchestrator.catalog.entries import EnvVar
from orchestrator.catalog.problems import did_you_mean
from orchestrator.settings import base

_MODULE = re.compile(r"\w+(?:\.\w+)*")
_TARGET = re.compile(f"{_MODULE.pattern}:{_MODULE.pattern}")
_INTERPRETER = re.compile(r"python[\d.]*|node|bash|sh|ruby|perl")
_SCRIPT = re.compile(r"[^-].*\.(py|js|mjs|cjs|ts|sh|rb|pl)")


def is_http_url(url: str) -> bool:
    return base.is_http_url(url) and not re.search(r"\s", url)


def validate_command(command: tuple[str, ...], folder: Path, env: Iterable[EnvVar]) -> Iterator[str]:
    program, *arguments = command
    if any("\0" in word for word in command):
        yield "command holds a NUL character. Remove it."
    elif "/" in program and not os.path.isfile(folder / program):
        yield _missing_script(program, folder)
    elif "/" in program and not os.access(folder / program, os.X_OK):
        yield f'command starts "{program}", which is not executable. Run chmod +x on it.'
    elif "/" not in program and not _is_on_path(program, folder, env):
        remedy = "Install it, or give its path."
        if os.path.isfile(folder / program):
            remedy = f'For the file beside the manifest, write "./{program}".'
        yield f'command starts "{program}", which is not on PATH. {_split_hint(program) or remedy}'
    elif _INTERPRETER.fullmatch(os.path.basename(program)):
        # Any later argument may be data, or a file that the command is to create.
        script = next((word for word in arguments if word not in ("-u", "-B", "-I", "-S", "-e")), "")
        if _SCRIPT.fullmatch(script) and "-e" not in arguments and not os.path.isfile(folder / script):
            yield _missing_script(script, folder)


def _is_on_path(program: str, folder: Path, env: Iterable[EnvVar]) -> bool:
    if program in ("python", "python3"):
        return True  # The launcher puts our own interpreter in its place.
    path = {var.name: var.value for var in env}.get("PATH", os.environ.get("PATH", os.defpath))
    return any(shutil.which(os.path.join(folder, place, program)) for place in path.split(os.pathsep))


def _split_hint(word: str) -> str:
    return "No shell splits it: make each word an item of the list." if " " in word else ""


def _missing_script(script: str, folder: Path) -> str:
    parent = os.path.dirname(script)
    siblings = [os.path.join(parent, name) for name in _listing(folder / parent)]
    usual = "Paths start at the manifest's folder."
    remedy = _split_hint(script) or did_you_mean(script, siblings, usual, 0.85)
    return f'command names "{script}", which does not exist. {remedy}'


def _listing(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def validate_target(target: str, field: str = "python") -> Iterator[str]:
    """Check the form of a `module:attribute`."""
    if not _TARGET.fullmatch(target):
        yield f'{field} is "{target}". Write "module:function", as in "shop.orders:find" for shop/orders.py.'


def validate_module(module: str, field: str = "python") -> Iterator[str]:
    if not _MODULE.fullmatch(module) or module.endswith(".py"):
        yield f'{field} is "{module}". Name a module, as in "shop.orders" for shop/orders.py.'


def module_files(folder: Path, target: str) -> tuple[Path, Path]:
    """The two files of which one may be the target's module: a package's, and a plain one."""
    base = folder.joinpath(*target.partition(":")[0].split("."))
    return base / "__init__.py", base.with_suffix(".py")


def validate_python(target: str, folder: Path, field: str = "python") -> Iterator[str]:
    """Check that a well-formed `module:attribute`, or a module, exists."""
    module, _, attribute = target.partition(":")
    name, files = attribute.partition(".")[0], module_files(folder, target)
    if (source := next(filter(os.path.isfile, files), None)) is None:
        if not _is_installed(module):
            file = files[-1].relative_to(folder)
            yield f'{field} names the module "{module}", which does not exist. Create {file}, or install it.'
        return
    try:
        names = _names(source.read_bytes())
    except (OSError, SyntaxError, ValueError) as error:
        yield f"{field} names {source.relative_to(folder)}, which cannot be imported: {error}. Mend it."
        return
    if name and names is not None and name not in names:
        remedy = did_you_mean(name, names, "Define it at the top level.")
        yield f'{field} names "{name}", which {source.relative_to(folder)} does not define. {remedy}'


def _is_installed(module: str) -> bool:
    if module in sys.modules:
        return True
    # `find_spec` imports the parents of a dotted name, so each level is looked up by its path.
    top, *rest = module.split(".")
    spec: ModuleSpec | None = find_spec(top)
    for part in rest:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return spec is not None


@lru_cache(maxsize=64)
def _names(source: bytes) -> frozenset[str] | None:
    """A module's top-level names, or None if only running it would tell."""
    text = decode_source(source)
    names = frozenset(symtable.symtable(text, "module", "exec").get_identifiers())
    starred = re.search(r"\bimport\s*\*", text)
    return None if starred or names & {"__getattr__", "globals"} else names
