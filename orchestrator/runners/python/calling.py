"""Calls a function or LangChain tool, and makes text of what comes back. All of it runs users' code."""

import inspect
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic_core import to_json

from engines.loop.values import Json
from orchestrator.catalog.code import explain


@dataclass(frozen=True, slots=True)
class Returned:
    text: str
    is_string: bool


@dataclass(frozen=True, slots=True)
class Raised:
    text: str
    trace: str = ""
    """The traceback to log. A `ToolError` has none."""


class Target:
    """What a manifest's `python` names."""

    def __init__(self, found: Any) -> None:
        self.found = found
        self._takes_object = _is_langchain_tool(found)
        self._function = found
        if self._takes_object:
            self._function = found.ainvoke if _has_async_form(found) else found.invoke
        self.is_async = inspect.iscoroutinefunction(self._function)

    def call(self, arguments: Json | str) -> Returned | Raised | Callable[[], Awaitable[Returned | Raised]]:
        """Call it. If it gives something to await, give a function that does so."""
        try:
            value = self._call(arguments)
            return partial(_awaited, lambda: value) if inspect.isawaitable(value) else _returned(value)
        except BaseException as error:
            return raised(error)

    async def call_async(self, arguments: Json | str) -> Returned | Raised:
        return await _awaited(partial(self._call, arguments))

    def _call(self, arguments: Json | str) -> Any:
        if isinstance(arguments, str):
            # A LangChain tool has its own name for its single argument.
            names = list(self.found.args) if self._takes_object else []
            arguments = {names[0] if len(names) == 1 else "input": arguments}
        return self._function(arguments) if self._takes_object else self._function(**arguments)


def raised(error: BaseException) -> Raised:
    return Raised(*explain(error))


async def _awaited(function: Callable[[], Any]) -> Returned | Raised:
    try:
        return _returned(await function())
    except BaseException as error:  # Even a cancel: if it was ours, nobody reads this.
        return raised(error)


def _returned(value: object) -> Returned:
    if value is None or isinstance(value, str):
        return Returned("" if value is None else _plain(value), value is not None)
    # The work is done, so a result that cannot be written must not make it a failure.
    for write in (lambda each: to_json(each, fallback=str).decode(), repr):
        try:
            return Returned(_plain(write(value)), False)
        except BaseException:
            continue
    return Returned(f"[A {type(value).__name__} that cannot be shown.]", False)


def _plain(text: str) -> str:
    """The text as an exact `str`, since a subclass has methods of the user's."""
    return str.__str__(text)


def _is_langchain_tool(target: Any) -> bool:
    # If the author did not import LangChain, neither need we.
    base = getattr(sys.modules.get("langchain_core.tools.base"), "BaseTool", None)
    return base is not None and isinstance(target, base)


def _has_async_form(tool: Any) -> bool:
    if hasattr(tool, "coroutine"):
        return tool.coroutine is not None
    return type(tool)._arun is not sys.modules["langchain_core.tools.base"].BaseTool._arun
