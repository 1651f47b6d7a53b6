"""What is kept of an operation once its document is read: where each argument goes in the request."""

from dataclasses import dataclass
from typing import Literal

from orchestrator.catalog.entries import NotInDigest

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
Place = Literal["path", "query", "header", "cookie", "body"]
BodyFormat = Literal["json", "form", "multipart", "text"]


@dataclass(frozen=True, slots=True)
class Binding:
    argument: str
    place: Place
    name: str | None
    """Its name in the request. None stands for the whole body."""
    style: str = "form"
    """One of OpenAPI's styles, or `json`, or `file` for a part of a multipart body."""
    explode: bool = True


@dataclass(frozen=True, slots=True)
class Body:
    media_type: str
    format: BodyFormat
    required: bool
    is_open: bool = False
    """Whether an argument with no binding is a field of it."""


@dataclass(frozen=True, slots=True)
class Endpoint:
    method: str
    path: str
    bindings: tuple[Binding, ...]
    body: Body | None
    reserved: tuple[str, ...] = ()
    """The names in the query that no argument may set."""
    with_slashes: NotInDigest[tuple[str, ...]] = ()
    """The path parameters that may span several segments."""

    @property
    def is_safe(self) -> bool:
        return self.method in SAFE_METHODS
