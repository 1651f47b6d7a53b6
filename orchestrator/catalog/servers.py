"""The kind `McpServer`, and the tools that one brings. `orchestrator.runners.mcp` does the talking."""

import hashlib
import json
import re
from functools import cached_property
from typing import ClassVar, Literal

from pydantic import Field

from engines.loop.values import Json
from orchestrator.catalog.entries import (
    Approval,
    Count,
    EnvVar,
    Names,
    Resource,
    Scalar,
    StrictModel,
    Text,
    Tool,
)

SEPARATOR = "__"
MAX_NAME_CHARS = 64
VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}", re.ASCII)
OWN_VARIABLES = "MCP_"
"""A manifest can name only these in the service's environment, so it cannot send out our keys."""

_NOT_CALLABLE = re.compile(r"[^A-Za-z0-9_-]")
_WHAT_RUNS = {"url", "headers", "command", "env", "identity_providers"}


class ToolOverride(StrictModel):
    """What the manifest says of one of the server's tools. None stands for the server's own value."""

    name: Text
    description: Text | None = None
    allowed_roles: Names | None = None
    approval: Approval | None = None
    approval_when: Json | None = None
    approver_roles: Names | None = None
    approval_timeout_seconds: Count | None = None
    timeout_seconds: Count | None = None
    compensated_by: Text | None = None
    compensation_arguments: Json | None = None
    on_failure: Literal["continue", "compensate"] = "continue"
    idempotent: bool = False


class McpServer(Resource):
    kind: ClassVar[str] = "McpServer"

    description: str = ""
    url: Text | None = None
    headers: dict[str, Scalar] = Field(default_factory=dict)
    command: tuple[Scalar, ...] = ()
    env: tuple[EnvVar, ...] = ()
    identity_providers: Names = ()
    listing_credentials: dict[str, Scalar] = Field(default_factory=dict)
    allowed_roles: Names = ()
    approval: Approval | None = None
    approver_roles: Names = ()
    approval_timeout_seconds: Count | None = None
    timeout_seconds: Count | None = None
    tools: tuple[ToolOverride, ...] = ()
    only_listed: bool = False

    @cached_property
    def what_runs(self) -> str:
        runs = self.model_dump(mode="json", include=_WHAT_RUNS, exclude_defaults=True, by_alias=True)
        return json.dumps(runs, sort_keys=True)

    def name_of(self, tool: str, *, hashed: bool = False) -> str:
        """The name in the catalog, which a model can call, for the server's own name of a tool."""
        name = f"{self.name}{SEPARATOR}{_NOT_CALLABLE.sub('_', tool)}"
        if len(name) <= MAX_NAME_CHARS and not hashed:
            return name
        return f"{name[: MAX_NAME_CHARS - 9]}_{hashlib.sha256(tool.encode()).hexdigest()[:8]}"

    def override_of(self, name: str) -> ToolOverride | None:
        """By the tool's name in the catalog."""
        return next((override for override in self.tools if self.name_of(override.name) == name), None)

    def roles_of(self, override: ToolOverride | None) -> Names:
        return (
            self.allowed_roles
            if override is None or override.allowed_roles is None
            else override.allowed_roles
        )


class McpTool(Tool):
    """A tool that a server listed. To the gate it is a tool like any other."""

    server: McpServer
    remote_name: str
    template: Json | None = None
    """Set on a compensation: makes the server's arguments of `{input, result}`."""

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.server.what_runs, self.remote_name]).encode()).hexdigest()


def server_in(name: str) -> str:
    """The server that a tool of this name would come from, or ""."""
    server, _, tool = name.partition(SEPARATOR)
    return server if tool else ""
