"""What `graph` names: a graph, compiled or not, or a function that gives one. All of it runs users' code."""

import asyncio
import copy
import inspect
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack
from dataclasses import is_dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from pydantic import BaseModel

from engines.loop.values import Json
from orchestrator.catalog.problems import BrokenEntry

Graph = Pregel[Any, Any, Any, Any]


class Target:
    def __init__(self, reference: str, found: object, description: str) -> None:
        self.description = description
        self._reference = reference
        self._graph: Graph | None = None
        self._function: Callable[..., Any] | None = None
        if callable(found):
            self._function, self._wants = found, self._parameters_of(found)
        else:
            self._graph = self._compiled(found)

    @property
    def is_graph(self) -> bool:
        return self._graph is not None

    def check(self, context: Json) -> None:
        """Raise if the manifest's `context` could never suit the graph."""
        schema = self._graph and self._graph.context_schema
        if isinstance(schema, type) and (is_dataclass(schema) or issubclass(schema, BaseModel)):
            try:
                schema(**context)
            except Exception as error:
                cause = " ".join(str(error).split())
                raise BrokenEntry(
                    f"context does not suit the context_schema of {self._reference}: {cause}"
                ) from None

    async def open(self, config: RunnableConfig, exits: AsyncExitStack) -> Graph:
        """A copy of the graph for one run. A function is called each time, since it may read the caller."""
        if self._function is None:
            assert self._graph
            return copy.copy(self._graph)
        given = {name: config["configurable"]["tools"] if name == "tools" else config for name in self._wants}
        if inspect.iscoroutinefunction(self._function):
            made = self._function(**given)
        else:
            made = await asyncio.to_thread(self._function, **given)
        if inspect.isawaitable(made):
            made = await made
        if isinstance(made, AbstractAsyncContextManager):
            made = await exits.enter_async_context(made)
        elif isinstance(made, AbstractContextManager):
            made = exits.enter_context(made)
        return copy.copy(self._compiled(made))

    def _compiled(self, found: object) -> Graph:
        if isinstance(found, StateGraph):
            return found.compile()
        if isinstance(found, Pregel):
            return found
        raise BrokenEntry(
            f"{self._reference} is of the type {type(found).__name__}, and not a LangGraph graph. "
            "Name a StateGraph, a compiled graph, or a function that returns one."
        )

    def _parameters_of(self, function: Callable[..., Any]) -> list[str]:
        """The parameters to fill: `tools`, and the config under any name."""
        wants = []
        for name, each in inspect.signature(function).parameters.items():
            if name in ("tools", "config") or "RunnableConfig" in str(each.annotation):
                wants.append(name)
            elif each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                raise BrokenEntry(
                    f'{self._reference} needs the argument "{name}". A function for a graph may take '
                    "only `config` and `tools`."
                )
        return wants
