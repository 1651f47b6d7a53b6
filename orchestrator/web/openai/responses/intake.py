"""Accepts a request to the Responses API. One transaction finds what it refers to, and records it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from engines.loop.announcements import NOT_RUN
from engines.loop.inputs import UserMessage
from engines.loop.submissions import Submission
from engines.loop.values import Caller, Json, Message
from engines.loop.waits import WaitKind
from orchestrator.catalog.entries import Agent
from orchestrator.catalog.snapshot import Catalog
from orchestrator.conversations import item_lists
from orchestrator.conversations.following import missed_text
from orchestrator.conversations.item_lists import ItemList
from orchestrator.errors import Conflict, NotFound, RequestError
from orchestrator.store import queue, records, responses, waits
from orchestrator.store.intake import Accepted, Intake
from orchestrator.store.records import TurnRecord
from orchestrator.store.responses import StoredResponse
from orchestrator.web.openai import transcripts
from orchestrator.web.openai.models import addressed
from orchestrator.web.openai.responses.items import ITEMS, Item, ItemReference, as_stored, messages_of
from orchestrator.web.openai.responses.reply import calls_of, internal_id, message_of, output_of, reasoning_of
from orchestrator.web.openai.responses.request import ResponseRequest
from orchestrator.web.openai.transcripts import Transcript


@dataclass
class ResponseIntake:
    intake: Intake
    catalog: Catalog
    body: ResponseRequest
    agent: Agent | None
    stored: StoredResponse = field(init=False)
    """Set by `accept`."""

    def accept(self, connection: Connection, envelope: Submission) -> Accepted:
        """`envelope` says who asks, and in which session. What they say is worked out here."""
        caller, body = envelope.caller, self.body
        previous = _previous(connection, caller, body.previous_response_id)
        item_list = open_list(connection, caller, body.conversation.id) if body.conversation else None
        items = resolved(connection, caller, body.input)
        unread = ITEMS.validate_python(item_lists.unread(connection, item_list)) if item_list else []
        submission = self._submission(connection, envelope, unread + items, previous, item_list)
        said = addressed(submission.message, self.agent)
        accepted = self.intake.accept(
            connection,
            replace(submission, message=said, request=envelope.request),
        )
        if accepted.repeated:
            return self._repeat(connection, accepted)
        missed = (
            _catch_up(connection, accepted) if accepted.unseen_replies and not said.setup.wants_json else ""
        )
        self.stored = StoredResponse(body.echo(), missed)
        responses.add(connection, accepted.turn_id, self.stored)
        if item_list:
            item_lists.append(connection, item_list, [as_stored(item) for item in items])
            item_lists.add_placeholder(connection, item_list, accepted.turn_id)
        return accepted

    def _repeat(self, connection: Connection, accepted: Accepted) -> Accepted:
        if (found := responses.get(connection, accepted.turn_id)) is None:
            raise NotFound("The conversation was erased.")
        self.stored = found[1]
        return accepted

    def _submission(
        self,
        connection: Connection,
        envelope: Submission,
        items: Sequence[Item],
        previous: tuple[TurnRecord, StoredResponse] | None,
        item_list: ItemList | None,
    ) -> Submission:
        if not (messages := messages_of(items)):
            raise RequestError("input: it is missing or empty.", param="input")
        caller, transcript = envelope.caller, Transcript.of(messages, "input")
        setup = self.body.setup(transcript.instructions, self.catalog.entries)
        if item_list and item_list.stale:
            whole = replace(transcript, earlier=transcripts.drop_unpaired(transcript.earlier))
            seeded = transcripts.stateless(whole, caller, setup)
            said = replace(seeded.message, history=seeded.client_history, keep_through=0)
            return Submission(caller, item_list.session_id, said)
        if item_list:
            return transcripts.continuing(transcript, caller, setup, item_list.session_id)
        if previous:
            record, stored = previous
            submission = transcripts.continuing(transcript, caller, setup, record.session_id)
            overtaken = stored.echo["conversation"] or responses.is_followed(connection, record)
            return _forked(connection, submission, record) if overtaken else submission
        if envelope.session_id:
            return transcripts.in_session(transcript, caller, setup, envelope.session_id)
        return transcripts.stateless(transcript, caller, setup)


def find(
    connection: Connection, caller: Caller, turn_id: str | None
) -> tuple[TurnRecord, StoredResponse] | None:
    found = responses.get(connection, turn_id) if turn_id else None
    return found if found and found[0].subject == caller.subject and found[1].echo["store"] else None


def open_list(connection: Connection, caller: Caller, session_id: str) -> ItemList:
    """Locked, and with the output of every turn that has ended."""

    lost: list[str] = []

    def output(turn_id: str) -> list[Json] | None:
        found = responses.get(connection, turn_id)
        if found is None or found[0].ending is None:
            return None
        # A refused turn takes back its messages, and with them the items that it told.
        if found[0].ending.failure and isinstance(said := found[0].input, UserMessage) and said.history:
            lost.append(turn_id)
        return [dict(item) for item in output_of(turn_id, found[0].ending, found[1].missed)]

    item_list = item_lists.lock(connection, caller.subject, session_id) if session_id.isprintable() else None
    if item_list is None:
        raise NotFound(
            "There is no such conversation. POST /v1/conversations makes one.", param="conversation"
        )
    item_lists.fill_placeholders(connection, item_list, output)
    if lost:
        item_lists.mark_stale(connection, item_list)
    return replace(item_list, stale=True) if lost else item_list


def resolved(connection: Connection, caller: Caller, items: Sequence[Item]) -> list[Item]:
    references = [item.id for item in items if isinstance(item, ItemReference)]
    # Or a short request could stand for a long reply many times over.
    if len(set(references)) < len(references):
        raise RequestError("input: an item is referred to more than once.", param="input")
    return [
        _referent(connection, caller, item.id) if isinstance(item, ItemReference) else item for item in items
    ]


def _referent(connection: Connection, caller: Caller, item_id: str) -> Item:
    found: Sequence[object] = ()
    if (response := find(connection, caller, internal_id("msg", item_id, "turn"))) and response[0].ending:
        found = [message_of(response[0].id, response[0].ending, response[1].missed)]
    elif (response := find(connection, caller, internal_id("rs", item_id, "turn"))) and response[0].ending:
        found = [reasoning_of(response[0].id, response[0].ending.reasoning)]
    elif (wait_id := internal_id("fc", item_id, "wait")) and (known := waits.get(connection, wait_id)):
        found = calls_of((known.wait,)) if known.wait.owner.subject == caller.subject else ()
    if not found:
        raise NotFound(f"input: there is no item {item_id[:100]!r}.", param="input")
    return ITEMS.validate_python(found)[0]


def _previous(
    connection: Connection, caller: Caller, response_id: str | None
) -> tuple[TurnRecord, StoredResponse] | None:
    if not response_id:
        return None
    if (found := find(connection, caller, internal_id("resp", response_id, "turn"))) is None:
        raise RequestError(
            f"previous_response_id: there is no stored response {response_id[:100]!r}.",
            code="previous_response_not_found",
            param="previous_response_id",
        )
    # Of two requests that follow one response, only the first may continue its conversation.
    queue.lock(connection, found[0].conversation_id)
    return found


def _forked(connection: Connection, submission: Submission, record: TurnRecord) -> Submission:
    """A conversation of its own that starts as a copy, so that both branches can go on."""
    if record.ending is None:
        raise Conflict("The previous response has not ended, and another already follows it.", code="busy")
    results: list[Message] = [
        waits.late_result(connection, wait.id, submission.tool_results.get(wait.id, str(NOT_RUN)))
        for wait in record.ending.announced
        if wait.kind is WaitKind.CLIENT_TOOL
    ]
    history = (*responses.transcript_through(connection, record), *results, *submission.message.history)
    return Submission(submission.caller, None, replace(submission.message, history=history))


def _catch_up(connection: Connection, accepted: Accepted) -> str:
    if unseen := records.unseen_before(connection, accepted.conversation_id, accepted.turn_id):
        records.mark_seen(connection, [record.id for record in unseen])
    return missed_text(unseen)
