"""What the kinds that bring several tools share, such as `ToolSet`: the tools' names, and their policy."""

import hashlib
import re
from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Literal

from engines.loop.values import Json
from orchestrator.catalog.entries import (
    Approval,
    Count,
    Names,
    NotInDigest,
    Resource,
    StrictModel,
    Text,
    Tool,
)

if TYPE_CHECKING:
    from orchestrator.catalog.sources import Sources

SEPARATOR = "__"
MAX_NAME_CHARS = 64
_NOT_CALLABLE = re.compile(r"[^A-Za-z0-9_-]")


class ToolOverride(StrictModel):
    """The manifest's settings for one of the server's tools. None stands for the server's own value."""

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
    return_direct: bool | None = None


class ToolServer(Resource):
    noun: ClassVar[str]
    """What messages call one, such as "MCP server"."""
    description: NotInDigest[str] = ""
    identity_providers: Names = ()
    allowed_roles: NotInDigest[Names] = ()
    approval: NotInDigest[Approval | None] = None
    approver_roles: NotInDigest[Names] = ()
    approval_timeout_seconds: NotInDigest[Count | None] = None
    timeout_seconds: NotInDigest[Count | None] = None
    tools: NotInDigest[tuple[ToolOverride, ...]] = ()
    only_listed: NotInDigest[bool] = False

    def list_tools(self, sources: "Sources", taken: Container[str]) -> "Listing | None":
        """Its tools, if they are known when the catalog loads. Raises `BrokenEntry`."""
        return None

    def name_of(self, tool: str, *, hashed: bool = False) -> str:
        """The name in the catalog, which a model can call, for the server's own name of a tool."""
        name = f"{self.name}{SEPARATOR}{_NOT_CALLABLE.sub('_', tool)}"
        if len(name) <= MAX_NAME_CHARS and not hashed:
            return name
        return f"{name[: MAX_NAME_CHARS - 9]}_{hashlib.sha256(tool.encode()).hexdigest()[:8]}"

    def override_of(self, name: str) -> ToolOverride | None:
        """The override for the tool that has this name in the catalog."""
        return next((override for override in self.tools if self.name_of(override.name) == name), None)

    @property
    def every_role(self) -> Names:
        """The roles that may use any of its tools."""
        of_tools = (role for override in self.tools for role in override.allowed_roles or ())
        return tuple(dict.fromkeys((*self.allowed_roles, *of_tools)))

    def roles_of(self, override: ToolOverride | None) -> Names:
        own = override.allowed_roles if override else None
        return self.allowed_roles if own is None else own


class ServerTool(Tool):
    """A tool that a server listed. To the gate it is a tool like any other."""

    server: ToolServer
    remote_name: str
    instructions: str = ""
    """What its server says of how to use all its tools."""
    template: Json | None = None
    """A compensation's template, which makes the server's arguments from `{input, result}`."""
    connects: bool = False
    """Whether it is our own, and stands for the tools that the server lists only for a linked account."""


@dataclass(frozen=True, slots=True)
class Listing:
    tools: tuple[ServerTool, ...]
    problems: tuple[str, ...]
    """The ways in which the manifest disagrees with what is on offer."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Why each tool that cannot be offered is left out, by its name in the catalog."""
    names: frozenset[str] = frozenset()
    """The catalog's name for everything on offer, even if it is hidden or left out."""


def connect_name(server: str) -> str:
    return f"{server}{SEPARATOR}connect_account"


def server_in(name: str) -> str:
    """The server that a tool of this name would come from, or ""."""
    server, _, tool = name.partition(SEPARATOR)
    return server if tool else ""
