"""Puts a wait to the person at the host. The host shows an elicitation itself, so its model has no say."""

from mcp import types

from engines.loop.announcements import show
from engines.loop.values import Caller, Json
from engines.loop.waits import Wait, WaitKind
from orchestrator.conversations.answers import Answer

MAX_SHOWN_CHARS = 10_000
"""The arguments that a host is shown. An approver must see them whole, so longer ones need the page."""

# With no default, so that a host that submits an untouched form approves nothing.
_DECISION = {"approve": {"type": "boolean", "title": "Approve"}}
_ANSWER = {"answer": {"type": "string", "title": "Answer"}}


def request_for(
    wait: Wait, caller: Caller, client: types.ClientCapabilities | None, page: str
) -> types.ElicitRequest | None:
    """The elicitation for a wait, if it is this caller's to close and the host can show it."""
    if not (client and (modes := client.elicitation) and wait.may_decide(caller)):
        return None
    has_forms = modes.form is not None or modes.url is None
    match wait.kind:
        case WaitKind.APPROVAL if has_forms and len(shown := show(wait.arguments)) <= MAX_SHOWN_CHARS:
            return _form(f"Run `{wait.tool}` with `{shown}`?", _DECISION)
        case WaitKind.QUESTION if has_forms:
            return _form(wait.text, _ANSWER)
        case WaitKind.LINK if modes.url is not None:
            message = (
                f"`{wait.tool}` needs your {providers_of(wait)} account. This page shows how to link it."
            )
            return types.ElicitRequest(params=types.ElicitRequestURLParams(message=message, url=page))
    return None


def answer_in(response: object, wait: Wait) -> Answer | None:
    """What the person answered. None leaves the wait open."""
    if not isinstance(response, types.ElicitResult):
        return None
    given = (response.action == "accept" and response.content) or {}
    if wait.kind is WaitKind.APPROVAL:
        approve = False if response.action == "decline" else given.get("approve")
        # The form has no other field. One that a host adds may be an edit, which the call would run without.
        is_clear = approve is False or (approve is True and len(given) == 1)
        return Answer(bool(approve)) if is_clear else None
    if wait.kind is WaitKind.QUESTION and isinstance(text := given.get("answer"), str) and text.strip():
        return Answer(text=text)
    return None


def opened_its_page(response: object, wait: Wait) -> bool:
    return (
        wait.kind is WaitKind.LINK
        and isinstance(response, types.ElicitResult)
        and response.action == "accept"
    )


def providers_of(wait: Wait) -> str:
    return " and ".join(link.provider for link in wait.links)


def _form(message: str, fields: Json) -> types.ElicitRequest:
    schema = {"type": "object", "properties": fields, "required": [*fields]}
    return types.ElicitRequest(params=types.ElicitRequestFormParams(message=message, requested_schema=schema))
