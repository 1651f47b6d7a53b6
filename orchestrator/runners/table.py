"""Every kind of tool or agent. To add one, declare it and list it here."""

from orchestrator.runners.a2a import A2aAgent
from orchestrator.runners.agents import AgentTool, PromptAgent
from orchestrator.runners.command import CommandTool
from orchestrator.runners.contract import Runner
from orchestrator.runners.graph import GraphAgent
from orchestrator.runners.mcp import McpServer
from orchestrator.runners.openapi import OpenApiSet
from orchestrator.runners.python import PythonSet, PythonTool
from orchestrator.runners.remote.job import JobTool
from orchestrator.runners.remote.pod_agent import PodAgent
from orchestrator.runners.temporal import WorkflowTool

RUNNERS: list[type[Runner]] = [
    CommandTool,
    PythonTool,
    JobTool,
    WorkflowTool,
    AgentTool,
    PodAgent,
    GraphAgent,
    A2aAgent,
    PromptAgent,
    McpServer,
    PythonSet,
    OpenApiSet,
]
