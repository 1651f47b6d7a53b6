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
        exported = [name for name, each in vars(module).items() if name[0] != "_" and _is_own(each, module)]
    tools: dict[str, tuple[str, Signature]] = {}
    for attribute in exported:
        found = getattr(module, attribute)
        if is_langchain_tool(found) or (callable(found) and not isinstance(found, type)):
            name = found.name if is_langchain_tool(found) else attribute
            tools.setdefault(name, (attribute, signature_of(found)))
    return tools


def _is_own(found: Any, module: ModuleType) -> bool:
    """Whether this is a tool that the module defines, and not one that it imports."""
    if is_langchain_tool(found) and not (found := function_of(found)):
        return True  # An instance of a tool's class, which does not say where it was made.
    is_function = callable(found) and inspect.isfunction(inspect.unwrap(found))
    return is_function and getattr(found, "__module__", None) == module.__name__


def stays_plain(signature: Signature) -> bool:
    """Whether a manifest with a description and no parameters gives it one string, as such always has."""
    may_be_supplied = (
        signature.is_decorated and "input" in signature.names and "result" not in signature.names
    )
    return signature.takes_text or may_be_supplied


def visibly_takes_input(folder: Path, reference: str) -> bool:
    """Whether the source shows a function that needs only `input`. Such a module need not be imported yet."""
    source = next((path for path in module_files(folder, reference) if path.is_file()), None)
    return source is not None and reference.partition(":")[2] in _taking_input(source.read_bytes())


@lru_cache(maxsize=64)
def _taking_input(source: bytes) -> frozenset[str]:
    taking: dict[str, bool] = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            given = node.args
            ordered = [*given.posonlyargs, *given.args]
            required = ordered[: len(ordered) - len(given.defaults)]
            required += [each for each, it in zip(given.kwonlyargs, given.kw_defaults, strict=True) if not it]
            has_input = any(each.arg == "input" for each in (*ordered, *given.kwonlyargs))
            taking[node.name] = has_input and all(each.arg == "input" for each in required)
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
