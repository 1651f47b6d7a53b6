"""Describes and calls a LangChain tool. If the author did not import LangChain, neither do we."""

import copy
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, get_args, get_origin, get_type_hints

from engines.loop.values import Json
from orchestrator.catalog.schemas import types_of
from orchestrator.runners.python.signatures import SchemaWriter, Signature
from orchestrator.tools import ToolError, current_run

_BASE = "langchain_core.tools.base"


def is_langchain_tool(found: Any) -> bool:
    base = getattr(sys.modules.get(_BASE), "BaseTool", None)
    return base is not None and isinstance(found, base)


def function_of(tool: Any) -> Any:
    """The function that `@tool` wrapped, or None if the tool is of a class of its own."""
    return getattr(tool, "func", None) or getattr(tool, "coroutine", None)


class LangChainTool:
    def __init__(self, tool: Any) -> None:
        self._tool = tool
        self._base = sys.modules[_BASE]
        if hasattr(tool, "coroutine"):
            self.is_async = tool.coroutine is not None
        else:
            self.is_async = type(tool)._arun is not self._base.BaseTool._arun

    def describe(self) -> Signature:
        description, schema = inspect.cleandoc(self._tool.description), self._schema()
        names = tuple(schema["properties"])
        only = schema["properties"][names[0]] if len(names) == 1 else None
        required = tuple(schema.get("required", ()))
        text_argument = "input" if "input" in names and set(required) <= {"input"} else ""
        if only is not None and types_of(only, schema) - {"object", "array", "null"}:
            text_argument = names[0]
        lacking = [name for name, (_, is_needed) in self._injected.items() if is_needed]
        lacking = [name for name in lacking if name not in (self._call_id_name, self._runtime_name)]
        no_schema = (
            f'"{lacking[0]}" is injected, and only a graph could supply it. '
            "Give it a default, or read the caller from current_run()"
            if lacking
            else ""
        )
        return Signature(
            description,
            (*names, *lacking),
            (*required, *lacking),
            None if lacking else schema,
            no_schema,
            takes_any_name=True,  # It ignores what it does not know.
            text_argument="" if lacking else text_argument,
            validated=names,
            return_direct=self._tool.return_direct,
        )

    def bind(self, given: Json | str, *, typed: bool) -> Callable[[], Any]:
        """The call. The tool converts its own arguments."""
        if isinstance(given, str):
            names = list(self._tool.args)  # It has its own name for its single argument.
            given = {names[0] if len(names) == 1 else "input": given}
        run = current_run()
        config = {"metadata": dict(run.metadata)}
        if self._runtime_name:
            runtime = self._injected[self._runtime_name][0]
            given = given | {
                self._runtime_name: (get_origin(runtime) or runtime)(
                    state={},
                    context=None,
                    config=config,
                    stream_writer=run.progress,
                    tool_call_id=run.id,
                    store=None,
                )
            }
        if not self._call_id_name:
            return partial(self._tool.ainvoke if self.is_async else self._tool.invoke, given, config)
        # Only a whole call carries an id, and the answer to one is a message.
        call = {"type": "tool_call", "name": self._tool.name, "args": given, "id": run.id}

        async def call_async() -> Any:
            return _content_of(await self._tool.ainvoke(call, config))

        return call_async if self.is_async else lambda: _content_of(self._tool.invoke(call, config))

    def _schema(self) -> Json:
        shape = self._tool.tool_call_schema
        if isinstance(shape, dict):
            schema: Json = {"properties": {}} | copy.deepcopy(shape)
        elif self._tool.args_schema is None and function_of(self._tool):
            schema = {
                "properties": self._tool.args,
                "required": list(self._tool.args),
            }  # A `Tool`: one string.
        elif hasattr(shape, "model_json_schema"):
            schema = copy.deepcopy(shape.model_json_schema(schema_generator=SchemaWriter))
        else:
            schema = copy.deepcopy(shape.schema())
        schema = {key: value for key, value in schema.items() if key not in ("title", "description")}
        # Closed, so that a model cannot supply an injected argument.
        closed = {} if isinstance(shape, dict) and not self._injected else {"additionalProperties": False}
        return {"type": "object"} | schema | closed

    @cached_property
    def _injected(self) -> dict[str, tuple[Any, bool]]:
        """The type of each argument that the model is not to give, and whether a call needs it."""
        function = function_of(self._tool) or self._tool._run
        hints: dict[str, Any] = {}
        with suppress(Exception):
            hints |= get_type_hints(function, include_extras=True)
        if isinstance(self._tool.args_schema, type):
            hints |= self._base.get_all_basemodel_annotations(self._tool.args_schema)
        optional: set[str] = set()
        with suppress(TypeError, ValueError):
            parameters = inspect.signature(function).parameters
            optional = {name for name, each in parameters.items() if each.default is not each.empty}
        return {
            name: (hint, name not in optional)
            for name, hint in hints.items()
            if self._is_marked(hint, self._base.InjectedToolArg) or _is_runtime(hint)
        }

    @cached_property
    def _call_id_name(self) -> str | None:
        marker = self._base.InjectedToolCallId
        return next(
            (name for name, (hint, _) in self._injected.items() if self._is_marked(hint, marker)), None
        )

    @cached_property
    def _runtime_name(self) -> str | None:
        return next((name for name, (hint, _) in self._injected.items() if _is_runtime(hint)), None)

    @staticmethod
    def _is_marked(hint: Any, marker: type) -> bool:
        marks = get_args(hint)[1:]
        return any(issubclass(each if isinstance(each, type) else type(each), marker) for each in marks)


def _is_runtime(hint: Any) -> bool:
    return getattr(get_origin(hint) or hint, "__name__", "") == "ToolRuntime"


def _content_of(message: Any) -> Any:
    if getattr(message, "status", "") == "error":
        raise ToolError(message.content)
    return getattr(message, "content", message)
