"""Fills `${NAME}` in a server's headers and environment."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from engines.loop.values import Json
from orchestrator.runners.headers import OWN_VARIABLES, VARIABLE, VariableError, Variables
from orchestrator.runners.mcp import McpServer
from orchestrator.runners.mcp.errors import Misconfigured


@dataclass(slots=True)
class Session:
    """A session of the revisions before 2026. A server may show a task only to the session that began it."""

    is_required: bool = False
    """Whether to have one even if the server offers a later revision."""
    id: str | None = None
    handshake: Json | None = None
    """The answer to `initialize`. A connection that is given this and `id` joins the session."""
    keep: bool = False
    """Whether the session is to outlive its connection."""


@dataclass(frozen=True, slots=True)
class ServerAuth:
    """What one connection presents to a server."""

    values: Mapping[str, str] = field(repr=False)
    """The headers for a `url`, or the added environment for a `command`."""
    personal: bool
    """Whether it holds a caller's credential, and so serves only one call."""
    session: Session = field(default_factory=Session, repr=False, kw_only=True)


class ServerVariables(Variables):
    def for_listing(self, server: McpServer) -> ServerAuth:
        """The credentials for a listing. A value that needs a caller's, and has no stand-in, is left out."""
        with _as_misconfigured():
            stand_ins = self.fill(server.listing_credentials, {})
        templates = {
            name: value
            for name, value in _templates(server).items()
            if all(each in stand_ins or each.startswith(OWN_VARIABLES) for each in VARIABLE.findall(value))
        }
        return ServerAuth(
            self._values(server, templates, stand_ins), personal=False, session=_session(server)
        )

    def for_call(self, server: McpServer, credentials: Mapping[str, str]) -> ServerAuth:
        values = self._values(server, _templates(server), credentials)
        return ServerAuth(values, personal=bool(credentials), session=_session(server))

    def _values(
        self, server: McpServer, templates: Mapping[str, str], credentials: Mapping[str, str]
    ) -> dict[str, str]:
        with _as_misconfigured():
            if server.command:
                return {**credentials, **self.fill(templates, credentials)}
            return self.headers(templates, credentials)


def _session(server: McpServer) -> Session:
    return Session(is_required=server.protocol_version != "auto")


def _templates(server: McpServer) -> dict[str, str]:
    return {variable.name: variable.value for variable in server.env} if server.command else server.headers


@contextmanager
def _as_misconfigured() -> Iterator[None]:
    try:
        yield
    except VariableError as error:
        raise Misconfigured(str(error)) from None
