"""`POST /callback/{id}`: a tool Job's events, signed with a key that was made for that run."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from bridge.events import ToolEvent, is_signed, parse_event
from bridge.wire import MAX_MESSAGE_BYTES, BadMessage
from orchestrator.errors import RequestError, TooLarge, Unauthenticated
from orchestrator.runners.remote.messages import DroppedMessages, RunMessageHandler
from orchestrator.runners.remote.tracker import Tracker
from orchestrator.web.context import BodyParser, header_docs, read_body
from orchestrator.web.outline import MAX_VALUES, checked_outline

_SIGNATURE = header_docs(
    {"X-Signature": "`sha256=`, then the hexadecimal HMAC of the body under the run's key."}
)


def router(tracker: Tracker, messages: RunMessageHandler, dropped: DroppedMessages) -> APIRouter:
    routes = APIRouter(tags=["runs"])

    class SignedEvent(BodyParser):
        async def __call__(self, request: Request) -> ToolEvent:
            run_id = request.path_params["run_id"]
            try:
                body = await read_body(request, MAX_MESSAGE_BYTES)
            except TooLarge:
                dropped.note(run_id, "oversized", f"the message is larger than {MAX_MESSAGE_BYTES} bytes")
                raise
            tracked = await tracker.get(run_id)
            key = tracked.callback_key if tracked else None
            if not (key and is_signed(key, body, request.headers.get("x-signature"))):
                # One answer for an unknown run too, so that nobody can probe for ids.
                dropped.note(run_id, "bad_signature", "it is not signed with that run's key")
                raise Unauthenticated("x-signature is not that of this body under this run's key.")
            try:
                checked_outline(body)
                return parse_event(body)
            except TooLarge:
                dropped.note(run_id, "oversized", f"the message has more than {MAX_VALUES} values")
                raise
            except BadMessage as bad:
                dropped.note(run_id, bad.reason, str(bad))
                raise RequestError(f"This is not a tool event: {bad}.") from None

    @routes.post("/callback/{run_id}", status_code=202, response_class=Response, openapi_extra=_SIGNATURE)
    async def callback(run_id: str, event: Annotated[ToolEvent, Depends(SignedEvent(ToolEvent))]) -> None:
        """Store one event. A duplicate or late one is accepted too, as a tool fails on any other answer."""
        await messages.on_tool_event(run_id, event, by_callback=True)

    return routes
