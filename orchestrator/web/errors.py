"""Renders every failure: in OpenAI's shape under `/v1`, and as `{"error": text}` elsewhere."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from engines.loop.turn import CANCELLED, Ending
from engines.loop.values import Json
from engines.ports import StoreUnavailable
from orchestrator.conversations.values import TurnRecord
from orchestrator.errors import CapSpent, RequestError
from orchestrator.web.context import validation_error

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
REFUSALS = ("content_refused", "context_too_long")
_NO_RETRY = {"x-should-retry": "false"}
_USUAL_HEADERS = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "2"}, 503: {"retry-after": "1"}}
# A handler for `Exception` alone would have each of the others logged as a crash.
HANDLED = (RequestError, RequestValidationError, HTTPException, StoreUnavailable, ClientDisconnect, Exception)


class Error(BaseModel):
    error: str


class OpenAIErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None
    code: str


class OpenAIError(BaseModel):
    error: OpenAIErrorDetail


def openai_error(error: RequestError) -> Json:
    kind = "server_error" if error.status >= 500 else _TYPES.get(error.status, "invalid_request_error")
    return {"error": {"message": str(error), "type": kind, "param": error.param, "code": error.code}}


def failure_of(record: TurnRecord, ending: Ending, missed: str = "") -> RequestError | None:
    """A failed turn as an HTTP error that no client should answer by running the turn again."""
    if ending.failure is None:
        return None
    code = ending.failure.code or ""
    if record.progress.milestones or code == CANCELLED:
        # Some SDKs ignore `x-should-retry`, and would repeat a side effect after a 5xx.
        status = 424
    elif code == CapSpent.code:
        status = CapSpent.status
    else:
        status = 400 if code in REFUSALS else 502
    message = "\n\n".join(filter(None, (ending.failure.text, missed + ending.result)))
    return RequestError(message, code=code, status=status, headers=_NO_RETRY)


async def handle(request: Request, error: Exception) -> Response:
    refusal = as_request_error(error)
    body = openai_error(refusal) if request.scope["path"].startswith("/v1/") else {"error": str(refusal)}
    return JSONResponse(body, refusal.status, refusal.headers)


def install(app: FastAPI) -> None:
    for kind in HANDLED:
        app.add_exception_handler(kind, handle)


def as_request_error(error: Exception) -> RequestError:
    refusal = _refusal_for(error)
    refusal.headers = _USUAL_HEADERS.get(refusal.status, {}) | refusal.headers
    return refusal


def _refusal_for(error: Exception) -> RequestError:
    match error:
        case RequestError():
            return error
        case RequestValidationError():
            first = error.errors()[0]
            return validation_error({**first, "loc": first["loc"][1:]})  # type: ignore[typeddict-item]
        case HTTPException():
            code = error.detail.lower().replace(" ", "_")
            headers = dict(error.headers or {})
            return RequestError(f"{error.detail}.", code=code, status=error.status_code, headers=headers)
        case ClientDisconnect():
            return RequestError("The request was cut off.")
        case StoreUnavailable():
            why = "The database is unavailable. Try again."
            return RequestError(why, code="store_unavailable", status=503)
    why = "Something went wrong on our side."
    return RequestError(why, code="internal_error", status=500, headers=_NO_RETRY)
