"""The catalog's tools as LangChain tools. Each call goes back to the loop, and so through the gate."""

import asyncio
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any
from weakref import ref

from langchain_core.tools import BaseTool, ToolException
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.runtime import get_runtime
from langgraph.types import Interrupt
from pydantic_core import to_jsonable_python

from engines.loop.continuations import INSTANCE_KEY
from engines.loop.files import with_labels
from engines.loop.values import Caller, Message, Outcome
from orchestrator.catalog.entries import Agent, Tool
from orchestrator.catalog.snapshot import Catalog, reach_of
from orchestrator.runners.graph.requests import Requests

TAG = "orchestrator:catalog"
WAITING = "catalog-call"
"""The id of the interrupt by which a node stops, when its call has to wait."""

current: ContextVar[tuple[ref[Requests], asyncio.AbstractEventLoop]] = ContextVar("graph_requests")
"""The run that a call belongs to. A tool, or a connection's context, may be kept for later runs."""


class CatalogTool(BaseTool):
    is_idempotent: bool = False

    def _run(self, /, **arguments: Any) -> str:
        return _result(self._ask(arguments).result())

    async def _arun(self, /, **arguments: Any) -> str:
        return _result(await asyncio.wrap_future(self._ask(arguments)))

    def _ask(self, arguments: dict[str, Any]) -> Future[Outcome | None]:
        if (found := current.get(None)) is None or (requests := found[0]()) is None:
            raise RuntimeError(f"{self.name} can be called only from a node, or with that node's context.")
        loop, settings = found[1], get_config()["configurable"]
        task = settings["checkpoint_ns"]
        if settings.get("__pregel_checkpointer") is None:
            # The tasks of a subgraph that saves nothing have new ids each time that it runs.
            task = task.partition("|")[0]
        info = get_runtime().execution_info
        given = to_jsonable_python(arguments, inf_nan_mode="strings")
        call = requests.call(task, info.node_attempt if info else 1, self.name, given, self.is_idempotent)
        return asyncio.run_coroutine_threadsafe(call, loop)


def tools_for(catalog: Catalog, agent: Agent, caller: Caller) -> list[BaseTool]:
    """Those of the agent's tools that the caller may use."""
    reach, tools = reach_of(catalog, agent), list[BaseTool]()
    for name in dict.fromkeys(agent.tool_refs):
        entry = catalog.entries.get(name)
        if name in reach and isinstance(entry, Tool) and catalog.admits(entry, caller.roles):
            spec = catalog.spec(name)
            schema = to_jsonable_python(spec.parameters)  # A copy: the catalog's is shared.
            if catalog.takes_instance_key(entry):  # A graph's calls have no continuation to pick.
                del schema["properties"][INSTANCE_KEY]
            tools.append(
                CatalogTool(
                    name=name,
                    description=spec.description,
                    args_schema=schema,
                    handle_tool_error=True,
                    tags=[TAG],
                    is_idempotent=entry.idempotent,
                )
            )
    return tools


def _result(outcome: Outcome | None) -> str:
    if outcome is None:
        raise GraphInterrupt((Interrupt(None, WAITING),))
    if not outcome.ok:
        raise ToolException(str(outcome))
    return with_labels(Message("tool", outcome.text, files=outcome.files))
