"""Fills `${NAME}` in a server's headers and environment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from dotenv import dotenv_values

from orchestrator.runners.mcp import OWN_VARIABLES, VARIABLE, McpServer
from orchestrator.runners.mcp.errors import Misconfigured

_SHORTEST_SECRET = 8


@dataclass(frozen=True, slots=True)
class ServerAuth:
    """What one connection presents to a server."""

    values: Mapping[str, str] = field(repr=False)
    """The headers for a `url`, or the added environment for a `command`."""
    personal: bool
    """Whether it holds a caller's credential, and so serves only one call."""


class Variables:
    @cached_property
    def _own(self) -> dict[str, str]:
        everything = {**dotenv_values(".env", encoding="utf-8-sig"), **os.environ}
        return {name: value for name, value in everything.items() if value and name.startswith(OWN_VARIABLES)}

    def for_listing(self, server: McpServer) -> ServerAuth:
        """The credentials for a listing. A value that needs a caller's, and has no stand-in, is left out."""
        stand_ins = {name: _fill(value, self._own) for name, value in server.listing_credentials.items()}
        templates = {
            name: value
            for name, value in _templates(server).items()
            if all(each in stand_ins or each.startswith(OWN_VARIABLES) for each in VARIABLE.findall(value))
        }
        return ServerAuth(self._values(server, templates, stand_ins), personal=False)

    def for_call(self, server: McpServer, credentials: Mapping[str, str]) -> ServerAuth:
        return ServerAuth(self._values(server, _templates(server), credentials), personal=bool(credentials))

    def mask(self, text: str) -> str:
        """Hide the service's own secrets. A caller's are hidden by `Secrets.mask`."""
        for value in sorted((value.strip() for value in self._own.values()), key=len, reverse=True):
            if len(value) >= _SHORTEST_SECRET:
                text = text.replace(value, "[masked]")
        return text

    def _values(
        self, server: McpServer, templates: Mapping[str, str], credentials: Mapping[str, str]
    ) -> dict[str, str]:
        filled = {name: _fill(value, {**self._own, **credentials}) for name, value in templates.items()}
        if server.command:
            return {**credentials, **filled}
        for name, value in filled.items():
            # The HTTP client's own complaint would quote the value.
            if not (value.isascii() and value.strip().isprintable()):
                raise Misconfigured(f"the value for the header {name} holds a line break or is not ASCII")
        return {name: value.strip() for name, value in filled.items()}


def _templates(server: McpServer) -> dict[str, str]:
    return {variable.name: variable.value for variable in server.env} if server.command else server.headers


def _fill(template: str, values: Mapping[str, str]) -> str:
    for name in VARIABLE.findall(template):
        if name not in values and name.startswith(OWN_VARIABLES):
            raise Misconfigured(f"{name} is not set in the service's environment")
        if name not in values:
            raise Misconfigured(f"none of its identityProviders delivers the variable {name}")
    return VARIABLE.sub(lambda variable: values[variable[1]], template)
