"""The OpenAPI runner: a `ToolSet` whose tools are the operations of a REST service."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pydantic import Field

from engines.ports import Launcher
from orchestrator.catalog.entries import Names, NotInDigest, Scalar, Text
from orchestrator.catalog.servers import ServerTool
from orchestrator.catalog.sources import Sources
from orchestrator.runners.contract import Runner, RunnerContext
from orchestrator.runners.headers import unfilled, validate_headers, validate_url, validate_without_caller
from orchestrator.runners.openapi.endpoint import Endpoint
from orchestrator.runners.tool_set import Offered, ToolSet


class OpenApiTool(ServerTool, Runner):
    launcher = "openapi"
    standalone = True
    server: "OpenApiSet"
    endpoint: Endpoint
    other_paths: NotInDigest[tuple[str, ...]] = ()
    """The document's paths that take the same method."""

    @property
    def program(self) -> str:
        return f"{self.endpoint.method} {self.endpoint.path}, at {self.server.url}"


class OpenApiSet(ToolSet):
    selected_by = ("openapi",)
    launcher = OpenApiTool.launcher
    tool_type = OpenApiTool
    in_process = False
    from_cluster = True
    openapi: NotInDigest[Any]
    """A file's name, or the document itself. Each tool's digest covers its own part of the document."""
    url: Text
    headers: dict[str, Scalar] = Field(default_factory=dict)
    allow_slashes: NotInDigest[Names] = ()
    """The path parameters whose values may hold a slash."""

    def validate_spec(self) -> Iterator[str]:
        if not isinstance(self.openapi, str | dict):
            yield "openapi must be the name of a file, or the document itself as a mapping."
        elif isinstance(self.openapi, str) and "://" in self.openapi:
            yield "openapi is a URL, and nothing is fetched. Save the document beside this file, and name it."
        yield from validate_url(self.url, "https://example.com/v1")
        yield from validate_headers(self.headers, self.identity_providers)
        if not self.identity_providers:
            yield from validate_without_caller(self.headers.values())

    def notices(self) -> Iterator[str]:
        return unfilled(self.headers.values(), [self.url])

    def offered(self, sources: Sources) -> Mapping[str, Callable[[], Offered]]:
        from orchestrator.runners.openapi.listing import offered

        return offered(self, sources)

    @classmethod
    def build_launcher(cls, context: RunnerContext) -> Launcher:
        from orchestrator.runners.openapi.launcher import OpenApiLauncher

        return OpenApiLauncher(context)
