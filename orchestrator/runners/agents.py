"""The two runners that have no launcher of their own: an agent with only a prompt, and an agent as a tool."""

import shlex
from collections.abc import Iterator

from orchestrator.catalog.entries import Agent, Tool
from orchestrator.runners.contract import Runner


class PromptAgent(Agent, Runner):
    launcher = "agent"
    from_cluster = True
    is_launched = False

    def validate_spec(self) -> Iterator[str]:
        if not self.agent_prompt.strip():
            yield "It has nothing to run. Give it an agentPrompt, an image or a command."


class AgentTool(Tool, Runner):
    selected_by = ("agentRef",)
    launcher = "agent"
    from_cluster = True

    @property
    def program(self) -> str:
        return shlex.join([self.agent_ref or "", *self.args])
