"""What every route needs: who is calling, and what they sent."""

import hashlib
from dataclasses import dataclass
from typing import Annotated, TypeVar

from fastapi import Request
from pydantic import AfterValidator, BaseModel, Field, ValidationError
from pydantic_core import ErrorDetails

from engines.loop.arguments import DEEPEST_JSON, is_too_deep
from engines.loop.submissions import RequestInfo
from engines.loop.values import Caller
from orchestrator.catalog.snapshot import CatalogSource
from orchestrator.conversations.following import Follower
from orchestrator.conversations.service import Conversations
from orchestrator.errors import RequestError, TooLarge
from orchestrator.identity.resolver import Resolver
from orchestrator.settings.core import CoreSettings

Body = TypeVar("Body", bound=BaseModel)
Member = TypeVar("Member")

# For bodies. Otherwise each bad member makes an error, and a megabyte of them takes seconds.
ListOf = Annotated[list[Member], Field(fail_fast=True)]
DictOf = Annotated[dict[str, Member], Field(fail_fast=True)]

LONGEST_SESSION_ID = 256
_TOO_DEEP = f"The JSON is nested more than {DEEPEST_JSON} levels deep."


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

    async def caller(self, request: Request) -> Caller:
        return await self.identity.resolve(request.headers)

    async def bytes_of(self, request: Request, limit: int | None = None) -> bytes:
        limit = limit or self.settings.agent_max_body_bytes
        size, chunks = int(request.headers.get("content-length", 0)), []
        if size <= limit:
            size = 0
            async for chunk in request.stream():
                if (size := size + len(chunk)) > limit:
                    break
                chunks.append(chunk)
        if size > limit:
            raise TooLarge(f"The body is larger than the limit of {limit} bytes.")
        return b"".join(chunks)

    async def body(self, request: Request, shape: type[Body]) -> tuple[Body, bytes]:
        """The body as JSON, whatever its content type says, and as it was sent."""
        sent = await self.bytes_of(request)
        text = sent.removeprefix(b"\xef\xbb\xbf")
        try:
            body = shape.model_validate_json(text)
        except ValidationError as error:
            raise validation_error(error.errors(include_input=False)[0]) from None
        if is_too_deep(text):
            raise RequestError(_TOO_DEEP)
        return body, sent


def validation_error(error: ErrorDetails) -> RequestError:
    cause = error["msg"].removeprefix("Value error, ")
    if "recursion limit" in cause:
        return RequestError(_TOO_DEEP)
    param = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"]).lstrip(".")
    return RequestError(f"{param or 'The body'}: {cause}.", param=param or None)


def session_of(request: Request, *headers: str) -> str | None:
    for header in headers:
        if session_id := request.headers.get(header):
            try:
                return check_session_id(session_id)
            except ValueError as error:
                raise RequestError(f"{header}: {error}.") from None
    return None


def request_info(
    request: Request, caller: Caller, session_id: str | None, sent: bytes, *, has_record: bool = False
) -> RequestInfo:
    """Both digests cover the caller, so that nobody can attach to another's turn."""
    who = repr((caller.subject, caller.sender)).encode()
    key = request.headers.get("idempotency-key")
    return RequestInfo(
        request_key=hashlib.sha256(who + key.encode()).hexdigest() if key else None,
        fingerprint=hashlib.sha256(
            who + repr((request.scope["path"], session_id)).encode() + sent
        ).hexdigest(),
        has_record=has_record,
        is_retry=request.headers.get("x-stainless-retry-count", "0") != "0",
    )
