"""Gives our refusals A2A's error codes."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from a2a.utils.errors import (
    A2AError,
    InternalError,
    InvalidParamsError,
    InvalidRequestError,
    TaskNotFoundError,
)
from fastapi import Request

from orchestrator.errors import NotFound, RequestError
from orchestrator.web.errors import as_request_error

log = logging.getLogger(__name__)


@contextmanager
def as_a2a_errors(request: Request) -> Iterator[None]:
    """Raise any failure as A2A's. One that it has no code for is kept in the request, for its HTTP status."""
    try:
        yield
    except A2AError:
        raise
    except Exception as error:
        refusal = as_request_error(error)
        if refusal.code == "internal_error":
            log.exception("An A2A request failed.")
        if refusal.code == NotFound.code:
            raise TaskNotFoundError("There is no such task.") from None
        if refusal.code == "idempotency_key_reused":
            raise InvalidParamsError("messageId: it was already used with another message.") from None
        if refusal.status in (400, 404):
            raise InvalidParamsError(str(refusal)) from None
        request.state.refusal = refusal
        raise without_own_code(refusal) from None


def without_own_code(refusal: RequestError) -> A2AError:
    kind = InternalError if refusal.status >= 500 else InvalidRequestError
    return kind(str(refusal), {"code": refusal.code})
