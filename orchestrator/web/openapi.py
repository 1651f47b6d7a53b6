"""The OpenAPI document: what FastAPI derives from the routes, and what it cannot.

Routes check the caller before they read a body, and some write their own JSON, so their signatures say
nothing of either. The table below does. `e2e/test_openapi.py` holds it to what the routes really do.
"""

from dataclasses import dataclass
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from bridge.events import ToolEvent
from engines.loop.values import Json
from orchestrator.web.api import connections, live
from orchestrator.web.api.conversations import Decision
from orchestrator.web.api.invoke import Invocation
from orchestrator.web.openai.chat.reply import ChatCompletion
from orchestrator.web.openai.chat.request import ChatRequest
from orchestrator.web.openai.responses import conversations
from orchestrator.web.openai.responses.reply import ResponseObject
from orchestrator.web.openai.responses.request import ResponseRequest

JSON, EVENTS = "application/json", "text/event-stream"
HEADERS = {
    "X-Session-Id": "The conversation, among the caller's own.",
    "Idempotency-Key": "A repeat attaches to the first turn. With another body, it gets 409.",
    "X-OpenWebUI-Chat-Id": "The conversation, which is made to fit `messages`.",
    "X-OpenWebUI-Task": "If not empty, the request is housekeeping: one model call, and no turn.",
    "X-Signature": "`sha256=`, then the hexadecimal HMAC of the body under the run's key.",
}
TURN = ("X-Session-Id", "Idempotency-Key")


class Error(BaseModel):
    error: str


class OpenAIErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None
    code: str


class OpenAIError(BaseModel):
    error: OpenAIErrorDetail


@dataclass(frozen=True)
class Facts:
    takes: Any = None
    gives: Any = None
    media: tuple[str, ...] = (JSON,)
    headers: tuple[str, ...] = ()
    bearer: bool = True


FACTS = {
    "get /healthz": Facts(bearer=False),
    "get /readyz": Facts(bearer=False),
    "get /metrics": Facts(media=("text/plain",), bearer=False),
    "post /invoke": Facts(Invocation, headers=TURN),
    "get /invoke/{turn_id}/events": Facts(media=(EVENTS,)),
    "post /approvals/{approval_id}": Facts(Decision),
    "put /connections/{provider}": Facts(connections.PastedToken),
    "post /connections/{provider}/link": Facts(connections.LinkRequest),
    "post /connections/{provider}/confirm": Facts(connections.Confirmation),
    "post /callback/{run_id}": Facts(ToolEvent, media=(), headers=("X-Signature",), bearer=False),
    "get /agent-runs/{run_id}/events": Facts(media=(EVENTS,)),
    "post /agent-runs/{run_id}/opencode": Facts(live.Forwarded),
    "post /v1/chat/completions": Facts(
        ChatRequest, ChatCompletion, (JSON, EVENTS), (*TURN, "X-OpenWebUI-Chat-Id", "X-OpenWebUI-Task")
    ),
    "post /v1/responses": Facts(ResponseRequest, ResponseObject, (JSON, EVENTS), TURN),
    "get /v1/responses/{response_id}": Facts(None, ResponseObject, (JSON, EVENTS)),
    "post /v1/responses/{response_id}/cancel": Facts(None, ResponseObject),
    "post /v1/conversations": Facts(conversations.NewConversation),
    "post /v1/conversations/{conversation_id}": Facts(conversations.NewLabels),
    "post /v1/conversations/{conversation_id}/items": Facts(conversations.NewItems),
}


def describe(app: FastAPI) -> Json:
    document = get_openapi(title=app.title, version=app.version, routes=app.routes)
    shapes: list[tuple[Any, JsonSchemaMode]] = [(Error, "serialization"), (OpenAIError, "serialization")]
    shapes += [(facts.takes, "validation") for facts in FACTS.values() if facts.takes]
    shapes += [(facts.gives, "serialization") for facts in FACTS.values() if facts.gives]
    found, named = TypeAdapter.json_schemas(
        [(shape, mode, TypeAdapter(shape)) for shape, mode in dict.fromkeys(shapes)],
        ref_template="#/components/schemas/{model}",
    )
    schemas = {shape: schema for (shape, _), schema in found.items()}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            _complete(operation, FACTS.get(f"{method} {path}", Facts()), schemas)
            refusal = {JSON: {"schema": schemas[OpenAIError if path.startswith("/v1/") else Error]}}
            operation["responses"]["default"] = {
                "description": "The error names its cause.",
                "content": refusal,
            }
    derived = document["components"]["schemas"]
    # Bad input is a 400 in our own shape, never FastAPI's 422.
    derived = {name: schema for name, schema in derived.items() if not name.endswith("ValidationError")}
    document["components"] = {
        "schemas": dict(sorted((derived | named["$defs"]).items())),
        "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
    }
    return document


def _complete(operation: Json, facts: Facts, schemas: dict[Any, Json]) -> None:
    operation["security"] = [{"bearer": []}] if facts.bearer else []
    operation["responses"].pop("422", None)
    if facts.takes:
        operation["requestBody"] = {"required": True, "content": {JSON: {"schema": schemas[facts.takes]}}}
    for name in facts.headers:
        header = {"name": name, "in": "header", "description": HEADERS[name], "schema": {"type": "string"}}
        operation.setdefault("parameters", []).append(header)
    success = operation["responses"][min(operation["responses"])]
    derived = success.pop("content", {}).get(JSON)
    body = {"schema": schemas[facts.gives]} if facts.gives else derived
    if facts.media:
        success["content"] = {
            media: body if media == JSON else {"schema": {"type": "string"}} for media in facts.media
        }
