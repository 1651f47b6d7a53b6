"""Finishes a `python` tool or set from its code, and finds where its manifest disagrees with that code."""

import ast
import inspect
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from engines.loop.values import Json
from orchestrator.catalog.problems import did_you_mean
from orchestrator.catalog.programs import module_files
from orchestrator.catalog.schemas import types_of
from orchestrator.runners.python.calling import Target
from orchestrator.runners.python.langchain_tools import function_of, is_langchain_tool
from orchestrator.runners.python.signatures import Signature


def signature_of(found: Any) -> Signature:
    return Target(found).describe()


def signatures_in(module: ModuleType) -> dict[str, tuple[str, Signature]]:
    """The attribute and signature of each of a module's tools, by the tool's name."""
    exported = getattr(module, "__all__", None)
    if exported is None:
        exported = _own_tools(module)
    tools: dict[str, tuple[str, Signature]] = {}
    for attribute in exported:
        found = getattr(module, attribute)
        if is_langchain_tool(found) or (callable(found) and not isinstance(found, type)):
            name = found.name if is_langchain_tool(found) else attribute
            tools.setdefault(name, (attribute, signature_of(found)))
    return tools


def _own_tools(module: ModuleType) -> list[str]:
    """The public tools that it defines, each once: under a second name, one would miss its overrides."""
    public = {name: each for name, each in vars(module).items() if name[0] != "_"}
    own = {name: each for name, each in public.items() if _is_own(name, each, module)}
    wrapped = {
        id(getattr(each, field, None))
        for each in own.values()
        if is_langchain_tool(each)
        for field in ("func", "coroutine")
    }
    first = {id(each): name for name, each in reversed(own.items())}
    return [name for name, each in own.items() if first[id(each)] == name and id(each) not in wrapped]


def _is_assigned(name: str, module: ModuleType) -> bool:
    path = Path(getattr(module, "__file__", None) or "")
    nodes = ast.walk(ast.parse(path.read_bytes())) if path.suffix == ".py" else ()
    return any(isinstance(it, ast.Name) and it.id == name and isinstance(it.ctx, ast.Store) for it in nodes)


def _is_own(name: str, found: Any, module: ModuleType) -> bool:
    """Whether this is a tool that the module defines, and not one that it imports."""
    if is_langchain_tool(found) and not (found := function_of(found)):
        return _is_assigned(name, module)  # An instance of a tool's class does not say where it was made.
    is_function = callable(found) and inspect.isfunction(inspect.unwrap(found))
    return is_function and getattr(found, "__module__", None) == module.__name__


def stays_plain(signature: Signature) -> bool:
    """Whether a manifest with a description and no parameters shows a model one string, `input`."""
    if signature.is_decorated and "input" in signature.names:  # The decorator may supply the others.
        return bool(signature.text_argument) or "result" not in signature.names
    offered = set(signature.schema["properties"]) if signature.schema else set()
    return bool(signature.text_argument) and (signature.text_argument not in offered or offered == {"input"})


def visibly_takes_input(folder: Path, reference: str) -> bool:
    """Whether the source shows a function whose one parameter is `input`, which needs no import yet."""
    source = next((path for path in module_files(folder, reference) if path.is_file()), None)
    return source is not None and reference.partition(":")[2] in _taking_input(source.read_bytes())


@lru_cache(maxsize=64)
def _taking_input(source: bytes) -> frozenset[str]:
    taking: dict[str, bool] = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            given = node.args
            names = [each.arg for each in (*given.posonlyargs, *given.args, *given.kwonlyargs)]
            taking[node.name] = names == ["input"]
    return frozenset(filter(taking.get, taking))


def disagreements(written: Json, signature: Signature) -> Iterator[tuple[str, bool]]:
    """Each way in which written `parameters` do not fit the code, and whether it dooms every call."""
    properties, required = written.get("properties", {}), written.get("required", ())
    is_closed = written.get("additionalProperties") is False and "patternProperties" not in written
    is_flat = written.keys().isdisjoint(("$ref", "allOf", "anyOf", "oneOf"))
    is_sure = not signature.is_decorated
    for name in dict.fromkeys((*properties, *required)):
        if name not in signature.names and not signature.takes_any_name:
            remedy = did_you_mean(name, signature.names, "Remove it, or add it to the function.")
            yield (
                f'parameters has "{name}", which the function does not take. {remedy}',
                is_sure and name in required,
            )
    for name in signature.required:
        if name in required or not is_flat:
            continue
        if name in properties:
            yield (
                f'The function needs "{name}", which parameters lets a call omit. List it as required.',
                False,
            )
        elif properties or is_closed:
            remedy = "Add it, or remove parameters to use the function's own."
            yield f'The function needs "{name}", which parameters lacks. {remedy}', is_sure and is_closed
    own = signature.schema or {}
    for name, shape in own.get("properties", {}).items():
        given, wanted = types_of(properties.get(name), written), types_of(shape, own)
        if not given & wanted:
            # Validation makes a number of "5", but never an object or a list of anything else.
            is_refused = name in signature.validated and bool((given | wanted) & {"object", "array"})
            given_text, wanted_text = (" or ".join(sorted(each)) for each in (given, wanted))
            message = (
                f'parameters makes "{name}" {given_text}, but the function takes {wanted_text}. Change one.'
            )
            yield message, is_refused and name in required
