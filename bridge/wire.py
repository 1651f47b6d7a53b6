"""What the two protocols share: one JSON object to a message, told apart by `type`."""

import json
import math
import re
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

MAX_MESSAGE_BYTES = 8 * 1024 * 1024
MAX_DEPTH = 200

Seq = Annotated[int, Field(ge=0, lt=2**53)]
Percent = Annotated[float, Field(ge=0, le=100)]
T = TypeVar("T")

# JavaScript cuts strings in the middle of an emoji. No database stores half of one, and PostgreSQL no NUL.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class BadMessage(ValueError):
    """A message that breaks the protocol. The text never quotes it, since it may hold a credential."""

    def __init__(self, reason: Literal["malformed", "unknown_type", "oversized"], detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class WireModel(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="ignore", defer_build=True)


def decode(data: bytes | str) -> Any:
    if len(data) > MAX_MESSAGE_BYTES:
        raise BadMessage("oversized", f"the message is larger than {MAX_MESSAGE_BYTES} bytes")
    try:
        value = json.loads(data, parse_constant=_finite, parse_float=_finite)
    except (ValueError, RecursionError):
        raise BadMessage("malformed", "the message is not JSON") from None
    return _storable(value, MAX_DEPTH)


def validate(shapes: TypeAdapter[T], value: Any) -> T:
    try:
        return shapes.validate_python(value)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        if error["type"] == "union_tag_invalid":
            raise BadMessage("unknown_type", "the message's type is not one of the protocol's") from None
        where = ".".join(map(str, error["loc"])) or "the message"
        raise BadMessage("malformed", f"{where}: {error['msg']}") from None


def as_text(result: Any) -> str:
    """A result as a model reads it: a string as it is, anything else as JSON."""
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(number)
    return value


def _storable(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return _UNSTORABLE.sub("\ufffd", value)
    if not isinstance(value, list | dict):
        return value
    if depth == 0:
        raise BadMessage("oversized", f"the message is nested more than {MAX_DEPTH} deep")
    if isinstance(value, list):
        return [_storable(item, depth - 1) for item in value]
    return {_storable(key, 0): _storable(item, depth - 1) for key, item in value.items()}
