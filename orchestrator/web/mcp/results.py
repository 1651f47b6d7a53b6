"""A saga as a tool's result: text for the host's model, and `_meta` for a program."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from mcp import types

from engines import clock
from engines.loop.announcements import show, without_announcement
from engines.loop.arguments import parse_arguments
from engines.loop.inputs import UserMessage
from engines.loop.turn import Ending
from engines.loop.values import Call, Json
from engines.loop.waits import WAIT_ID, Wait, WaitKind
from orchestrator.conversations.values import Saga
from orchestrator.conversations.views import WaitView, page_path
from orchestrator.errors import RequestError
from orchestrator.web.mcp.elicitation import MAX_SHOWN_CHARS, providers_of
from orchestrator.wording import counted

META = "agent-orchestrator/call"


@dataclass(frozen=True)
class Renderer:
    public_url: str
    names: Mapping[str, str]
    """The names of our own tools."""

    def page_of(self, saga: Saga) -> str:
        return f"{self.public_url}/sessions{page_path(saga.session_id)}"

    def result(self, saga: Saga, missed: str = "", note: str = "") -> types.CallToolResult:
        failure = saga.ending.failure if saga.ending and not saga.waits else None
        replies = [_reply_of(turn.ending) for turn in saga.turns if turn.ending]
        if WAIT_ID.search(missed):
            missed = f"The user has missed earlier replies. They are at {self.page_of(saga)}\n\n"
        text = missed + "\n\n".join(filter(None, (str(failure or ""), *replies, self._unfinished(saga))))
        notes = [each for turn in saga.turns if turn.ending for each in turn.ending.notes]
        texts = [text, *notes, *filter(None, (note, self._how_to_go_on(saga)))]
        waits = [WaitView.of(wait).model_dump(mode="json") for wait in saga.waits]
        about: Json = {"id": saga.id, "status": saga.status, "session_id": saga.session_id, "waits": waits}
        if saga.ending and saga.ending.awaits_person:
            about["awaits_person"] = True
        return types.CallToolResult(
            content=[types.TextContent(text=each) for each in texts],
            # Some hosts show their model only this, so it must not stand for less than the text says.
            structured_content=_object_in(text) if len(texts) == 1 else None,
            is_error=failure is not None,
            _meta={META: about},
        )

    def how_to_fetch(self, turn_id: str) -> str:
        tool, arguments = self.names["get_result"], json.dumps({"id": turn_id})
        return f"Do not repeat the call. To get its result, call `{tool}` with {arguments}."

    def _unfinished(self, saga: Saga) -> str:
        if saga.status not in ("working", "waiting"):
            return ""
        state = "it is still running." if saga.status == "working" else "it is waiting. Tell the user why."
        return "\n".join(
            [
                f"This call is NOT finished: {state}",
                *(f"- {self._cause(wait, saga)}" for wait in saga.waits),
                self.how_to_fetch(saga.id),
            ]
        )

    def _cause(self, wait: Wait, saga: Saga) -> str:
        match wait.kind:
            case WaitKind.APPROVAL:
                roles = " or ".join(wait.approver_roles)
                page = f"{self.public_url}/sessions/approvals/{wait.id}"
                who = f"Someone else with the role {roles}" if roles else "The user"
                what = f"`{wait.tool}` with `{cut(show(wait.arguments), MAX_SHOWN_CHARS)}`"
                return f"{what} needs approval, which you cannot give. {who} decides at {page}"
            case WaitKind.LINK:
                needs = f"`{wait.tool}` needs the user's {providers_of(wait)} account"
                return f"{needs}. They can link it at {self.page_of(saga)}"
            case WaitKind.QUESTION:
                tool = f'`{self.names["answer_question"]}`, with the question_id "{wait.id}"'
                return f"Ask the user this question, and give their answer to {tool}: {wait.text}"
        return f"`{wait.tool}` is to be run by the client that began this turn."

    def _how_to_go_on(self, saga: Saga) -> str:
        if isinstance(given := saga.turns[0].input, UserMessage) and given.route:
            return ""
        session_id = json.dumps(saga.session_id, ensure_ascii=False)
        return f"To go on in this conversation, give `{self.names['ask_agent']}` the session_id {session_id}."


def refusal(error: RequestError) -> types.CallToolResult:
    """A refused request as a result, since a host shows its model those, and may hide a protocol error."""
    return types.CallToolResult(
        content=[types.TextContent(text=f"Error ({error.code}): {error}")], is_error=True
    )


def repeat_note(saga: Saga) -> str:
    age = counted(max(round(clock.now() - saga.turns[0].created_at), 0), "second")
    return (
        f"This is about an identical call of {age} ago, whose result you had not received. Nothing was run a "
        "second time. Once you have its result, the same call will run anew."
    )


def cut(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"{text[:chars]}…"


def _object_in(text: str) -> Json | None:
    """The text as a JSON object, if it is one within the limits that hold for a call's arguments."""
    parsed = parse_arguments(Call("", "", text)) if text.strip() else None
    return parsed if isinstance(parsed, dict) else None


def _reply_of(ending: Ending) -> str:
    """A reply without its announcement, which is for a chat, and may tell how to link an account."""
    reply = without_announcement(ending)
    return reply.rstrip() if ending.announced else reply
