"""openapi-pydantic's models, loosened where a request does not depend on them.

The models of 3.1 read 3.0 as well, since the two differ in their schemas, which stay plain JSON here.
"""

from typing import Any, TypeVar

from openapi_pydantic.v3 import v3_1
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from orchestrator.runners.openapi.files import DocumentError, Node

M = TypeVar("M", bound=BaseModel)
_NUMBERS_AS_TEXT = ConfigDict(coerce_numbers_to_str=True)


class Encoding(v3_1.Encoding):
    headers: Any = None


class MediaType(v3_1.MediaType):
    media_type_schema: Any = Field(default=None, alias="schema")
    examples: Any = None
    encoding: dict[str, Encoding] | None = None  # type: ignore[assignment]


class Parameter(v3_1.Parameter):
    model_config = _NUMBERS_AS_TEXT
    param_schema: Any = Field(default=None, alias="schema")
    examples: Any = None
    content: dict[str, MediaType] | None = None  # type: ignore[assignment]
    multi_segment: Any = Field(default=None, alias="x-multi-segment")
    """GitHub's mark on a path parameter that may hold slashes."""

    @field_validator("param_in", mode="before")
    @classmethod
    def _in_any_case(cls, place: Any) -> Any:
        return place.strip().lower() if isinstance(place, str) else place


class RequestBody(v3_1.RequestBody):
    content: dict[str, MediaType | None]  # type: ignore[assignment]


class OperationObject(v3_1.Operation):
    model_config = _NUMBERS_AS_TEXT
    parameters: list[Any] | None = None
    requestBody: Any = None
    responses: Any = None
    callbacks: Any = None
    externalDocs: Any = None
    servers: Any = None
    tags: Any = None


def parse(model: type[M], node: Node, what: str) -> tuple[M, Node]:
    """Read a value, or the one that it refers to. The node is the one that was read."""
    node = node.resolved()
    if not isinstance(node.value, dict):
        raise DocumentError(f"{what} is not a mapping")
    try:
        return model.model_validate(node.value), node
    except ValidationError as error:
        first = error.errors()[0]
        raise DocumentError(f"in {what}, {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
