"""How talking to a server can fail. The texts may quote the server, so they are masked before use."""

from collections.abc import Mapping


class McpError(Exception):
    """The server answered, but with an error or with nonsense."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Rejected(McpError):
    """The server answered with a JSON-RPC error."""

    def __init__(self, message: str, code: int, data: object) -> None:
        super().__init__(message)
        self.code, self.data = code, data


class NeedsSession(McpError):
    """The tool stopped where it would ask in the middle of its call, which the revision of 2026 forbids."""


class Unreachable(McpError):
    """The request did not reach the server, so it had no effect."""


class Hiccup(Unreachable):
    """The request had no effect, for a reason that does not show the server to be down."""


class SessionForgotten(Hiccup):
    """The server no longer has the session. Another session may still find its task."""


class RateLimited(Hiccup):
    """The server is up, and wants fewer requests."""


class Challenged(Unreachable):
    """The server wants another credential. `challenge` has the parameters of its `WWW-Authenticate`."""

    def __init__(self, message: str, challenge: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.challenge = challenge or {}


class Unauthorized(Challenged):
    """The server refused the credential."""


class NeedsScopes(Challenged):
    """The token is good, and lacks a scope."""


class OAuthFailure(McpError):
    """A step of OAuth failed. The text quotes no server, so a user may see it."""

    def __init__(
        self,
        message: str,
        reason: str,
        retry_after: float | None = None,
        *,
        is_temporary: bool = False,
        is_final: bool = False,
    ) -> None:
        super().__init__(message, retry_after)
        self.reason = reason
        self.is_temporary = is_temporary
        self.is_final = is_final
        """Whether the grant is gone, so that only a new link helps."""


class Misconfigured(Unreachable):
    """The manifest names something that is not there."""


class ConnectionLost(McpError):
    """The connection broke with the request under way. It may have taken effect."""


class ResponseTooLarge(McpError):
    """The answer passed the limit, and the rest of it was not read."""


class ListTimeout(McpError):
    """The server did not list its tools in time."""
