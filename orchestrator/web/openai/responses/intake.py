"""Turns a request to the Responses API into a turn, or finds the turns that its approvals resume."""

from dataclasses import dataclass, replace
from functools import partial

from engines.loop.inputs import UserMessage
from engines.loop.submissions import Submission
from engines.loop.tasks import RequestOptions
from engines.loop.values import Json
from orchestrator.catalog.entries import Agent
from orchestrator.conversations.item_lists import ItemList
from orchestrator.conversations.response_records import ResponseRecord
from orchestrator.conversations.responses import Resolved, Responses, Transaction
from orchestrator.conversations.values import Accepted, StoredResponse
from orchestrator.errors import Conflict, RequestError
from orchestrator.web import transcripts
from orchestrator.web.agents import addressed
from orchestrator.web.context import ApiContext
from orchestrator.web.openai.responses import attachments
from orchestrator.web.openai.responses.approvals import Decisions
from orchestrator.web.openai.responses.ids import internal_id
from orchestrator.web.openai.responses.items import (
    ITEMS,
    ApprovalResponseItem,
    Item,
    as_stored,
    has_role,
    messages_of,
)
from orchestrator.web.openai.responses.references import dereferenced, with_summaries
from orchestrator.web.openai.responses.request import ResponseRequest
from orchestrator.web.openai.responses.tools import ClientTools

_NO_INPUT = "input: it is missing or empty."


@dataclass(frozen=True)
class Intake:
    body: ResponseRequest
    envelope: Submission
    """Who asks, and in which session."""
    agent: Agent | None
    tools: ClientTools

    async def begin(
        self, api: ApiContext, responses: Responses, draft: StoredResponse
    ) -> tuple[Accepted, StoredResponse]:
        """Record the response, and give its own turn."""
        body, caller, stream = self.body, self.envelope.caller, bool(self.body.stream)
        resolve = self._compaction if body.compacts else self._message
        if not body.compacts and any(isinstance(item, ApprovalResponseItem) for item in body.input):
            body.input[:] = await responses.transact(caller, partial(dereferenced, items=body.input))
            decisions = Decisions.among(body.input)
            if decisions.answers and not decisions.rest:
                decide = partial(self._decide, decisions)
                return await responses.adopt(caller, decide, draft, await self._history(api), stream)
            resolve = partial(self._message, decides=bool(decisions.answers))
        return await responses.submit(attachments.carrying(self.envelope, body.input), resolve, draft, stream)

    async def _history(self, api: ApiContext) -> list[Json]:
        """The items of a request that only answers approvals. Its attachments came with an earlier one."""
        carriers = attachments.carriers(self.body.input)
        attached = await api.conversations.files.attached(self.envelope.caller, carriers, len(carriers))
        return [*map(as_stored, attachments.with_references(self.body.input, attached.messages))]

    def _items(self, tx: Transaction, envelope: Submission) -> list[Item]:
        stored = *envelope.client_history, *envelope.message.history
        return dereferenced(tx, attachments.with_references(self.body.input, stored))

    def _decide(self, decisions: Decisions, tx: Transaction) -> list[Accepted]:
        body = self.body
        item_list = tx.open_list(body.conversation.id) if body.conversation else None
        instructions = "\n\n".join(message.text for message in messages_of(_instructions(body.input)))
        named = self._named_session(item_list, self._previous(tx))
        return decisions.carry_out(tx, named, body.setup(instructions, self.tools))[1]

    def _named_session(self, item_list: ItemList | None, previous: ResponseRecord | None) -> str | None:
        if item_list:
            return item_list.session_id
        return previous.turn.session_id if previous else self.envelope.session_id

    def _message(self, tx: Transaction, envelope: Submission, decides: bool = False) -> Resolved:
        """The request as a message. If it `decides` approvals, only what follows them is new."""
        body, caller, previous = self.body, tx.caller, self._previous(tx)
        item_list = tx.open_list(body.conversation.id) if body.conversation else None
        new = items = self._items(tx, envelope)
        decided_in, resumed = None, list[Accepted]()
        if decides:
            decisions = Decisions.among(items)
            decided_in, resumed = decisions.carry_out(tx, self._named_session(item_list, previous))
            new = [*_instructions(items), *decisions.rest]
        told = with_summaries(tx, ITEMS.validate_python(item_list.unread() if item_list else []) + new)
        is_whole = item_list.stale if item_list else not (previous or self.envelope.session_id)
        if not (messages := messages_of(told, with_our_calls=is_whole)):
            raise RequestError(_NO_INPUT, param="input")
        transcript = transcripts.Transcript.of(messages, "input")
        setup = body.setup(transcript.instructions, self.tools)
        if item_list and item_list.stale:
            whole = replace(transcript, earlier=transcripts.drop_unpaired(transcript.earlier))
            message = replace(transcripts.stateless(whole, caller, setup).message, history=whole.earlier)
            submission = Submission(caller, item_list.session_id, replace(message, keep_through=0))
        elif session_id := item_list.session_id if item_list else decided_in:
            submission = transcripts.continuing(transcript, caller, setup, session_id)
        elif previous:
            continued = transcripts.continuing(transcript, caller, setup, previous.turn.session_id)
            submission = tx.following(previous, replace(continued, on_busy=body.on_busy))
        elif self.envelope.session_id:
            submission = transcripts.in_session(transcript, caller, setup, self.envelope.session_id)
        else:
            submission = transcripts.stateless(transcript, caller, setup)
        return Resolved(addressed(submission, self.agent), self._stored(items), item_list, resumed)

    def _compaction(self, tx: Transaction, envelope: Submission) -> Resolved:
        """The request as a history to summarise. That is done in a conversation of its own."""
        previous, items = self._previous(tx), self._items(tx, envelope)
        if previous and not previous.ending:
            raise Conflict("The previous response has not ended.", code="busy")
        messages = messages_of(with_summaries(tx, items), with_our_calls=True)
        if previous:
            results = {
                each.call_id or "": each.text for each in messages if transcripts.is_wait_id(each.call_id)
            }
            others = [each for each in messages if each.call_id not in results]
            messages = [*tx.history_through(previous, results), *others]
        if not (spoken := tuple(message for message in messages if message.role != "system")):
            raise RequestError(_NO_INPUT, param="input")
        # A worker of an earlier release takes this for a message, and must not act on the history again.
        setup = RequestOptions(options={"tool_choice": "none"}, streamed=False)
        agent = self.agent.name if self.agent else None
        message = UserMessage(None, setup, spoken, agent=agent, compact=True)
        return Resolved(Submission(tx.caller, None, message), self._stored(items))

    def _previous(self, tx: Transaction) -> ResponseRecord | None:
        key = self.body.previous_response_id or ""
        if (previous := tx.response(internal_id("resp", key, "turn"))) is None and key:
            why = f"previous_response_id: there is no stored response {key[:100]!r}."
            raise RequestError(why, code="previous_response_not_found", param="previous_response_id")
        return previous

    def _stored(self, items: list[Item]) -> list[Json]:
        return [*map(as_stored, items)] if self.body.store is not False or self.body.conversation else []


def _instructions(items: list[Item]) -> list[Item]:
    return [item for item in items if has_role(item, "system", "developer")]
