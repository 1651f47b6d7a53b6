"""The errors that reach a person. Each message names the cause and, where there is one, the remedy."""


class OrchestratorError(Exception):
    """The base of our errors. The CLI prints one as a single line, without a traceback."""


class SetupError(OrchestratorError):
    """A setting, file or service that start-up needs is wrong or missing."""


class RequestError(OrchestratorError):
    """A refused request. The API renders it in the shape of the route that was called."""

    status = 400
    code = "invalid_request"

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        param: str | None = None,
        status: int | None = None,
        headers: dict[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.status = status or self.status
        self.param = param
        self.headers = headers or {}


class Unauthenticated(RequestError):
    status = 401
    code = "invalid_api_key"


class CapSpent(RequestError):
    """A budget is spent. The status is not 429, which some SDKs retry whatever the headers say."""

    status = 402
    code = "insufficient_quota"


class Forbidden(RequestError):
    status = 403
    code = "forbidden"


class NotFound(RequestError):
    status = 404
    code = "not_found"


class Conflict(RequestError):
    status = 409
    code = "conflict"


class TooLarge(RequestError):
    status = 413
    code = "too_large"


class TooMany(RequestError):
    status = 429
    code = "rate_limit_exceeded"


class TooManyTurns(TooMany):
    code = "too_many_turns"

    def __init__(self, count: int, chars: int | None = None) -> None:
        limit = (
            f"of {chars:,} characters (AGENT_MAX_CHARS_PER_SUBJECT)"
            if chars
            else "(AGENT_MAX_TURNS_PER_SUBJECT)"
        )
        super().__init__(
            f"You already have {count} unfinished turns {limit}. Wait for one to end, or cancel one."
        )
