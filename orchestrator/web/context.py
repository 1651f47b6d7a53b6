"""What every route needs: the services, and the dependencies that give it its caller and its body."""

import hashlib
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from io import BytesIO
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from fastapi import Depends, Request
from fastapi.openapi.models import HTTPBearer
from fastapi.security.base import SecurityBase
from pydantic import AfterValidator, BaseModel, Field, ValidationError
from pydantic_core import ErrorDetails

from engines.loop.submissions import RequestInfo
from engines.loop.values import Caller, Json
from orchestrator.audit.service import Audit
from orchestrator.catalog.snapshot import CatalogSource
from orchestrator.conversations.following import Follower
from orchestrator.conversations.sagas import Sagas
from orchestrator.conversations.service import Conversations
from orchestrator.conversations.takeovers import Takeovers
from orchestrator.errors import RequestError, TooLarge
from orchestrator.identity.people import People
from orchestrator.identity.resolver import Resolver
from orchestrator.settings.core import CoreSettings
from orchestrator.web.outline import check_body

T = TypeVar("T")

# For bodies. Otherwise each bad member makes an error, and a megabyte of them takes seconds.
ListOf = Annotated[list[T], Field(fail_fast=True)]
DictOf = Annotated[dict[str, T], Field(fail_fast=True)]

LONGEST_SESSION_ID = 256
MAX_FORM_BYTES = 1024 * 1024
"""A form gets less than JSON, since its escapes are decoded one by one, and before anyone is known."""
TURN_HEADERS = {
    "X-Session-Id": "The conversation, among the caller's own.",
    "Idempotency-Key": "A repeat attaches to the first turn. With another body, it gets 409.",
}


def check_session_id(session_id: str) -> str:
    if not (session_id.strip() and session_id.isprintable() and len(session_id) <= LONGEST_SESSION_ID):
        raise ValueError(f"a session id is 1 to {LONGEST_SESSION_ID} printable characters")
    return session_id


SessionId = Annotated[str, AfterValidator(check_session_id)]


@dataclass(frozen=True)
class ApiContext:
    settings: CoreSettings
    identity: Resolver
    catalog: CatalogSource
    conversations: Conversations
    follower: Follower
    audit: Audit
    people: People

    @property
    def sagas(self) -> Sagas:
        return Sagas(self.conversations, self.follower)

    @property
    def takeovers(self) -> Takeovers:
        return Takeovers(self.conversations, self.settings)


class _BearerToken(SecurityBase):
    model, scheme_name = HTTPBearer(), "bearer"

    async def __call__(self, request: Request) -> Caller:
        api: ApiContext = request.app.state.api
        return await api.identity.resolve(request.headers)


authenticate = _BearerToken()
CurrentCaller = Annotated[Caller, Depends(authenticate)]


class WithLists(BaseModel):
    @classmethod
    @abstractmethod
    def most_members(cls, headers: Mapping[str, str]) -> dict[str, int]:
        """The limits on a body's lists, by field. Pydantic would apply one only after building the list."""


@dataclass(eq=False)
class BodyParser:
    """A dependency that reads JSON, whatever the content type. FastAPI would read it before the 401."""

    shape: Any

    async def __call__(self, request: Request) -> Any:
        request.state.body = await read_body(request)
        text = request.state.body.removeprefix(b"\xef\xbb\xbf")
        check_body(
            text, self.shape.most_members(request.headers) if issubclass(self.shape, WithLists) else {}
        )
        try:
            return self.shape.model_validate_json(text)
        except ValidationError as error:
            raise validation_error(error.errors(include_input=False)[0]) from None


if TYPE_CHECKING:
    JsonBody = Annotated[T, ...]
else:

    class JsonBody:
        """`body: JsonBody[Model]` gives a route its body as a `Model`."""

        def __class_getitem__(cls, shape):
            return Annotated[shape, Depends(BodyParser(shape))]


async def read_body(request: Request, limit: int | None = None) -> bytes:
    limit = limit or request.app.state.api.settings.agent_max_body_bytes
    body = BytesIO()
    if int(request.headers.get("content-length", 0)) <= limit:
        async for chunk in request.stream():
            if body.tell() + len(chunk) > limit:
                break
            body.write(chunk)
        else:
            return body.getvalue()
    raise TooLarge(f"The body is larger than the limit of {limit} bytes.")


def header_docs(texts: dict[str, str]) -> Json:
    """The `openapi_extra` of a route that reads these headers itself, which costs less than `Header()`."""
    common = {"in": "header", "schema": {"type": "string"}}
    return {"parameters": [{"name": name, "description": text, **common} for name, text in texts.items()]}


ANY_OBJECT = {"application/json": {"schema": {"type": "object"}}}
"""The OpenAPI content of a body that a protocol defines, and that its SDK reads or writes."""
JSON_RPC_BODY = {"requestBody": {"description": "JSON-RPC.", "required": True, "content": ANY_OBJECT}}
JSON_RPC_ANSWER: dict[int | str, Json] = {
    200: {"content": ANY_OBJECT | {"text/event-stream": {"schema": {"type": "string"}}}},
    "default": {"description": "JSON-RPC's error, or the usual one.", "content": ANY_OBJECT},
}


def validation_error(error: ErrorDetails) -> RequestError:
    cause = error["msg"].removeprefix("Value error, ")
    # A union's tag is the client's own text, and a part can be one of its keys, of any length.
    if tag := error.get("ctx", {}).get("tag"):
        cause = cause.replace(tag, tag[:100], 1)
    parts = (f"[{part}]" if isinstance(part, int) else f".{part[:100]}" for part in error["loc"])
    param = "".join(parts).lstrip(".")
    return RequestError(f"{param or 'The body'}: {cause}.", param=param or None)


def session_of(request: Request, header: str = "x-session-id") -> str | None:
    try:
        return check_session_id(given) if (given := request.headers.get(header)) else None
    except ValueError as error:
        raise RequestError(f"{header}: {error}.") from None


def is_sdk_retry(request: Request) -> bool:
    return request.headers.get("x-stainless-retry-count", "0") != "0"


def request_info(
    request: Request,
    caller: Caller,
    session_id: str | None,
    has_record: bool,
    *,
    key: str | None = None,
    body: bytes | None = None,
) -> RequestInfo:
    """The digests by which a repeat is known. Both cover the caller, so nobody can join another's turn.

    `key` and `body` replace the request's own, for a protocol whose envelope changes with each attempt.
    """
    who, key = repr((caller.subject, caller.sender)).encode(), key or request.headers.get("idempotency-key")
    fingerprint = hashlib.sha256(who + repr((request.scope["path"], session_id)).encode())
    fingerprint.update(request.state.body if body is None else body)
    return RequestInfo(
        request_key=hashlib.sha256(who + key.encode()).hexdigest() if key else None,
        fingerprint=fingerprint.hexdigest(),
        has_record=has_record,
        is_retry=is_sdk_retry(request),
    )
