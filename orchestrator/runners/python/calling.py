"""Calls a function or LangChain tool, and makes text of what comes back. All of it runs users' code."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic_core import ValidationError, to_json

from engines.loop.arguments import INVALID_ARGUMENTS
from engines.loop.values import Json
from orchestrator.catalog.code import explain
from orchestrator.files import File
from orchestrator.runners.python.langchain_tools import LangChainTool, is_langchain_tool
from orchestrator.runners.python.signatures import Function

_FAULTS_SHOWN = 5


@dataclass(frozen=True, slots=True)
class Returned:
    text: str
    is_string: bool
    files: tuple[File, ...] = ()


@dataclass(frozen=True, slots=True)
class Raised:
    text: str
    trace: str = ""
    """The traceback to log. A `ToolError` has none."""
    code: str = "tool_failed"


class Target:
    """What a manifest's `python` names."""

    def __init__(self, found: Any) -> None:
        self._callee = LangChainTool(found) if is_langchain_tool(found) else Function(found)
        self.is_async = self._callee.is_async
        self.describe = self._callee.describe

    def call(
        self, arguments: Json | str, typed: bool
    ) -> Returned | Raised | Callable[[], Awaitable[Returned | Raised]]:
        """Call it. If it gives something to await, give a function that does so."""
        try:
            value = self._call(arguments, typed)
            return partial(_awaited, lambda: value) if inspect.isawaitable(value) else returned(value)
        except BaseException as error:
            return raised(error)

    async def call_async(self, arguments: Json | str, typed: bool) -> Returned | Raised:
        return await _awaited(partial(self._call, arguments, typed))

    def _call(self, arguments: Json | str, typed: bool) -> Any:
        try:
            call = self._callee.bind(arguments, typed=typed)
        except ValidationError as error:
            faults = error.errors(include_input=False)[:_FAULTS_SHOWN]
            texts = (": ".join(filter(None, (".".join(map(str, it["loc"])), it["msg"]))) for it in faults)
            raise _InvalidArguments(f"Invalid arguments, so nothing ran: {'; '.join(texts)}.") from None
        return call()


class _InvalidArguments(Exception):
    """The arguments fit the schema, but not the types: a date that does not exist, or a model's validator."""


def raised(error: BaseException) -> Raised:
    if isinstance(error, _InvalidArguments):
        return Raised(str(error), code=INVALID_ARGUMENTS)
    return Raised(*explain(error))


async def _awaited(function: Callable[[], Any]) -> Returned | Raised:
    try:
        return returned(await function())
    except BaseException as error:  # Even a cancel: if it was ours, nobody reads this.
        return raised(error)


def returned(value: object) -> Returned:
    if value is None or isinstance(value, str):
        return Returned("" if value is None else _plain(value), value is not None)
    items = value if type(value) is list or type(value) is tuple else [value]
    if any(type(each) is File for each in items) and all(type(each) in (File, str) for each in items):
        text = "\n".join(each for each in items if isinstance(each, str))
        return Returned(text, bool(text), tuple(each for each in items if isinstance(each, File)))
    files: list[File] = []

    def as_text(each: object) -> str:
        if type(each) is not File:
            return str(each)
        files.append(each)
        return each.name

    # The work is done, so a result that cannot be written must not make it a failure.
    for write in (lambda each: to_json(each, fallback=as_text).decode(), repr):
        try:
            return Returned(_plain(write(value)), False, tuple(files))
        except BaseException:
            continue
    return Returned(f"[A {type(value).__name__} that cannot be shown.]", False)


def _plain(text: str) -> str:
    """The text as an exact `str`, since a subclass has methods of the user's."""
    return str.__str__(text)
