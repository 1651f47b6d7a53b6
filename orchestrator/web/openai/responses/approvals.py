"""The approvals that a request answers. Those before the last reply in its input are only history."""

from collections.abc import Sequence
from dataclasses import dataclass

from engines.loop.model_calls import MAX_CALLS
from engines.loop.tasks import RequestOptions
from engines.loop.values import Caller
from engines.loop.waits import WaitKind
from orchestrator.conversations.sagas import Answer
from orchestrator.conversations.values import Accepted
from orchestrator.errors import Conflict, NotFound, RequestError
from orchestrator.web.context import ApiContext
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

    @classmethod
    def among(cls, items: Sequence[Item]) -> "Decisions":
        answers, rest = dict[str, Answer](), list[Item]()
        for item in items:
            if is_a_reply(item):
                answers, rest = {}, []
            elif isinstance(item, ApprovalRequestItem):
                while rest and has_role(rest[-1], "user"):  # These led up to it.
                    rest.pop()
            elif isinstance(item, ApprovalResponseItem):
                answer = Answer(item.approve, item.reason or "")
                if answers.setdefault(item.approval_request_id, answer).approve != item.approve:
                    raise RequestError("input: one call is both approved and denied.", param="input")
            elif isinstance(item, FunctionOutputItem) or has_role(item, "user"):
                rest.append(item)
        if len(answers) > MAX_CALLS:
            raise RequestError(
                f"input: more approvals are answered than the limit of {MAX_CALLS}.", param="input"
            )
        return cls(answers, rest)

    async def carry_out(
        self, api: ApiContext, caller: Caller, session_id: str | None, setup: RequestOptions
    ) -> tuple[str, list[Accepted]]:
        """Decide the open ones. Gives their session, and the turns that resume from all, whoever decided."""
        by_wait = {}
        for key, answer in self.answers.items():
            missing = NotFound(f"input: there is no approval request {key[:100]!r} here.", param="input")
            try:
                known = await api.sagas.wait(caller, internal_id("mcpr", key, "wait") or "", session_id)
            except NotFound:
                raise missing from None
            if known.wait.kind is not WaitKind.APPROVAL:
                raise missing
            session_id = session_id or (await api.conversations.by_id(known.conversation_id)).session_id
            by_wait[known.wait.id] = answer
        assert session_id
        try:
            return session_id, await api.sagas.answer(
                caller, by_wait, session_id, None if self.rest else setup
            )
        except Conflict:
            # A chat keeps its answer to an approval that was withdrawn, and must still be able to go on.
            if self.rest:
                return session_id, []
            raise
