"""How talking to a server can fail. The texts may quote the server, so they are masked before use."""


class McpError(Exception):
    """The server answered, but with an error or with nonsense."""


class Unreachable(McpError):
    """The request did not reach the server, so it had no effect."""


class Unauthorized(Unreachable):
    """The server refused the credential."""


class Misconfigured(Unreachable):
    """The manifest names something that is not there."""


class ConnectionLost(McpError):
    """The connection broke with the request under way. It may have taken effect."""


class ResponseTooLarge(McpError):
    """The answer passed the limit, and the rest of it was not read."""


class ListTimeout(McpError):
    """The server did not list its tools in time."""
