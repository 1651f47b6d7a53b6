"""The OpenAPI document. FastAPI derives it from the routes, but for our bodies and our errors."""

from collections.abc import Iterator
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.routing import iter_route_contexts
from pydantic import TypeAdapter

from engines.loop.values import Json
from orchestrator.web.context import BodyParser
from orchestrator.web.errors import Error, OpenAIError


def bodies_of(app: FastAPI) -> Iterator[tuple[str, str, Any]]:
    """The path, method and body type of each route that has a `BodyParser`."""
    for route in iter_route_contexts(app.routes):
        for each in route.dependant.dependencies if hasattr(route, "dependant") else ():
            if isinstance(each.call, BodyParser):
                yield from (
                    (route.path_format or "", m.lower(), each.call.shape) for m in route.methods or ()
                )


def describe(app: FastAPI) -> Json:
    document, bodies = get_openapi(title=app.title, version=app.version, routes=app.routes), [*bodies_of(app)]
    shapes = {Error, OpenAIError, *(shape for _, _, shape in bodies)}
    schemas, named = TypeAdapter.json_schemas(
        [(shape, "validation", TypeAdapter(shape)) for shape in shapes],
        ref_template="#/components/schemas/{model}",
    )

    def content(shape: Any) -> Json:
        return {"content": {"application/json": {"schema": schemas[shape, "validation"]}}}

    for path, method, shape in bodies:
        document["paths"][path][method]["requestBody"] = {"required": True, **content(shape)}
    for path, operations in document["paths"].items():
        error = content(OpenAIError if path.startswith("/v1/") else Error)
        for operation in operations.values():
            operation.setdefault("security", [])
            # Bad input is a 400 in our own shape, never FastAPI's 422.
            operation["responses"].pop("422", None)
            operation["responses"].setdefault(
                "default", {"description": "The error names its cause.", **error}
            )
    found = sorted((document["components"]["schemas"] | named["$defs"]).items())
    document["components"]["schemas"] = {name: each for name, each in found if "ValidationError" not in name}
    return document
