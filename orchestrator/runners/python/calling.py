"""Calls a function or LangChain tool, sync or async, without ever blocking the event loop."""

import asyncio
import contextvars
import inspect
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from engines.loop.values import Json


async def call(target: Any, arguments: Json) -> Any:
    if _is_langchain_tool(target):
        # LangChain would put a sync tool on the loop's small executor, which also holds up process exit.
        function = partial(target.ainvoke if _has_async_form(target) else target.invoke, arguments)
    else:
        function = partial(target, **arguments)
    result = function() if inspect.iscoroutinefunction(function) else await in_thread(function)
    return await result if inspect.isawaitable(result) else result


async def in_thread(function: Callable[[], Any]) -> Any:
    """Run a function in a daemon thread. A pool would queue parallel calls, and be joined at exit."""
    future: Future[Any] = Future()

    def work() -> None:
        if not future.set_running_or_notify_cancel():
            return
        try:
            future.set_result(function())
        except StopIteration:  # An asyncio future cannot carry this one, and would wait for ever.
            future.set_exception(RuntimeError("the function raised StopIteration"))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), name="tool", daemon=True).start()
    return await asyncio.wrap_future(future)


def only_parameter(target: Any) -> str:
    """The keyword for a plain input: `input`, or a LangChain tool's own name for its single argument."""
    if _is_langchain_tool(target) and len(names := list(target.args)) == 1:
        return str(names[0])
    return "input"


def _is_langchain_tool(target: Any) -> bool:
    # If the author did not import LangChain, neither need we.
    base = getattr(sys.modules.get("langchain_core.tools.base"), "BaseTool", None)
    return base is not None and isinstance(target, base)


def _has_async_form(tool: Any) -> bool:
    if hasattr(tool, "coroutine"):
        return tool.coroutine is not None
    return type(tool)._arun is not sys.modules["langchain_core.tools.base"].BaseTool._arun
