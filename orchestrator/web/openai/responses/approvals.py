"""The approvals that a request answers. Those before the last reply in its input are only history."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from engines.loop.arguments import parse_arguments
from engines.loop.model_calls import MAX_CALLS
from engines.loop.tasks import RequestOptions
from engines.loop.values import Call, Json
from orchestrator.conversations.answers import Answer
from orchestrator.conversations.edits import check_unknown_fields
from orchestrator.conversations.responses import Transaction
from orchestrator.conversations.values import Accepted
from orchestrator.errors import Conflict, NotFound, RequestError
from orchestrator.web.openai.responses.ids import internal_id
from orchestrator.web.openai.responses.items import (
    ApprovalRequestItem,
    ApprovalResponseItem,
    FunctionOutputItem,
    Item,
    has_role,
    is_a_reply,
)


@dataclass(frozen=True, slots=True)
class Decisions:
    answers: dict[str, Answer]
    """The answers, by the id of the `mcp_approval_request`."""
    rest: list[Item]
    """What else is new in the request: the outputs of the client's tools, and the user's messages."""
    others: dict[str, Json]
    """By the same ids, what else an approval came with: unknown fields, and its request's arguments."""

    @classmethod
    def among(cls, items: Sequence[Item]) -> "Decisions":
        answers, rest = dict[str, Answer](), list[Item]()
        others = defaultdict[str, Json](dict)
        for item in items:
            if is_a_reply(item):
                answers, rest = {}, []
            elif isinstance(item, ApprovalRequestItem):
                others[item.id or ""]["mcp_approval_request.arguments"] = _parsed(item.arguments)
                while rest and has_role(rest[-1], "user"):  # These led up to it.
                    rest.pop()
            elif isinstance(item, ApprovalResponseItem):
                answer = Answer(item.approve, item.reason or "")
                others[item.approval_request_id] |= item.model_extra or {}
                if answers.setdefault(item.approval_request_id, answer).approve != item.approve:
                    raise RequestError("input: one call is both approved and denied.", param="input")
            elif isinstance(item, FunctionOutputItem) or has_role(item, "user"):
                rest.append(item)
        if len(answers) > MAX_CALLS:
            raise RequestError(
                f"input: more approvals are answered than the limit of {MAX_CALLS}.", param="input"
            )
        return cls(answers, rest, others)

    def carry_out(
        self, tx: Transaction, session_id: str | None, setup: RequestOptions | None = None
    ) -> tuple[str | None, list[Accepted]]:
        """Decide the open ones. Gives their session, and the turns that resume from all, whoever decided."""
        by_wait = {}
        for key, answer in self.answers.items():
            wait_id = internal_id("mcpr", key, "wait") or ""
            if (session_id := tx.session_of_approval(wait_id, session_id)) is None:
                raise NotFound(f"input: there is no approval request {key[:100]!r} here.", param="input")
            if answer.approve and self.others[key] and (wait := tx.wait(wait_id)):
                check_unknown_fields(wait, self.others[key], f"To edit it, use POST /approvals/{wait_id}.")
            by_wait[wait_id] = answer
        try:
            return session_id, tx.answer(by_wait, setup)
        except Conflict:
            # A chat keeps its answer to an approval that was withdrawn, and must still be able to go on.
            if self.rest:
                return session_id, []
            raise


def _parsed(arguments: str) -> Json | None:
    """A request's arguments as its client sent them back. Some clients keep none."""
    parsed = parse_arguments(Call("", "", arguments))
    return parsed if parsed and isinstance(parsed, dict) else None
