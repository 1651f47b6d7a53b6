"""The `graph` runner: a user's LangGraph graph, run in this process on checkpoints in our database.

launcher    finds a run, and gives it a `Launch` if it has none
launch      one stretch of running, on the service's loop: the lease, the time-out and what is stored
invocation  the same stretch, on the graph's own loop: the input, the stream and the result
requests    what the graph has asked for, and the answers; from `interrupts` and `catalog_tools`
"""

from collections.abc import Iterator
from typing import Self

from pydantic import Field

from engines.loop.values import Json
from engines.ports import SuspendingLauncher
from orchestrator.catalog.entries import Agent, Names, NotInDigest, Text
from orchestrator.catalog.sources import Sources
from orchestrator.runners.contract import Runner, RunnerContext

_UNUSED = {
    "model_ref": "modelRef has no effect on a graph, which calls its own model. Remove it.",
    "agent_prompt": "agentPrompt has no effect on a graph. Pass it under context, and read it there.",
    "skill_refs": "skillRefs has no effect on a graph. List the tools under toolRefs.",
    "env": "env has no effect on a graph, which shares the service's process. Use context or envFile.",
}


class GraphAgent(Agent, Runner):
    selected_by = ("graph",)
    launcher = "graph"
    keeps_thread = True
    tags = ("graph",)
    description: NotInDigest[Text] = ""
    graph: Text
    context: Json = Field(default_factory=dict)
    python_path: Names = ()
    env_file: NotInDigest[Text | None] = None
    approver_roles: Names = ()

    def validate_spec(self) -> Iterator[str]:
        source, _, attribute = self.graph.rpartition(":")
        if not (source and all(map(str.isidentifier, attribute.split(".")))):
            yield f'graph is "{self.graph}". Write "module:attribute" or "path/to/file.py:attribute".'
        yield from (mistake for name, mistake in _UNUSED.items() if getattr(self, name))

    def resolve(self, sources: Sources) -> Self:
        from orchestrator.runners.graph.loading import resolve

        described = resolve(self, sources).description or f"The graph {self.name}."
        return self.with_derived(description=self.description or described)

    @classmethod
    def build_launcher(cls, context: RunnerContext) -> SuspendingLauncher:
        from orchestrator.runners.graph.launcher import GraphLauncher

        return GraphLauncher(context)
