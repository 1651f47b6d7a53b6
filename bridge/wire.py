"""What the two protocols share: one JSON object to a message, told apart by `type`."""

import json
import re
from typing import Annotated, Any, Literal, NoReturn, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

MAX_MESSAGE_BYTES = 8 * 1024 * 1024
MAX_DEPTH = 200

Seq = Annotated[int, Field(ge=0, lt=2**53)]
Percent = Annotated[float, Field(ge=0, le=100)]
T = TypeVar("T")

_SURROGATE = re.compile("[\ud800-\udfff]")


class BadMessage(ValueError):
    """The text names the fault and never quotes the message, which may hold a credential."""

    def __init__(self, reason: Literal["malformed", "unknown_type", "oversized"], detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class WireModel(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="ignore", defer_build=True)


def parse(shapes: TypeAdapter[T], data: bytes | str) -> T:
    if len(data) > MAX_MESSAGE_BYTES:
        raise BadMessage("oversized", f"the message is larger than {MAX_MESSAGE_BYTES} bytes")
    try:
        value = json.loads(data, parse_constant=_refuse)
    except (ValueError, RecursionError):
        raise BadMessage("malformed", "the message is not JSON") from None
    try:
        return shapes.validate_python(_whole(value, MAX_DEPTH))
    except ValidationError as invalid:
        error = invalid.errors()[0]
        if error["type"] == "union_tag_invalid":
            raise BadMessage("unknown_type", "the message's type is not one of the protocol's") from None
        where = ".".join(map(str, error["loc"])) or "the message"
        raise BadMessage("malformed", f"{where}: {error['msg']}") from None


def as_text(result: Any) -> str:
    """A result as a model reads it: a string as it is, anything else as JSON."""
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


def _whole(value: Any, depth: int) -> Any:
    """JavaScript cuts strings in the middle of an emoji, and half of one cannot be stored as UTF-8."""
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if not isinstance(value, list | dict):
        return value
    if depth == 0:
        raise BadMessage("oversized", f"the message is nested more than {MAX_DEPTH} deep")
    if isinstance(value, list):
        return [_whole(item, depth - 1) for item in value]
    return {_whole(key, 0): _whole(item, depth - 1) for key, item in value.items()}
