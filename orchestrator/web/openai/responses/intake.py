"""Turns a request to the Responses API into a submission, within the transaction that records it."""

from collections.abc import Container, Sequence
from dataclasses import replace

from engines.loop.submissions import Submission
from orchestrator.catalog.entries import Agent
from orchestrator.conversations.responses import Resolved, Transaction
from orchestrator.errors import NotFound, RequestError, TooLarge
from orchestrator.web.openai import transcripts
from orchestrator.web.openai.models import addressed
from orchestrator.web.openai.responses.items import ITEMS, Item, ItemReference, as_stored, messages_of
from orchestrator.web.openai.responses.reply import calls_of, internal_id, message_of, reasoning_of
from orchestrator.web.openai.responses.request import ResponseRequest

MAX_REFERENCES = 1000
MAX_REFERRED_CHARS = 8 * 1024 * 1024


def resolve(
    body: ResponseRequest, session_id: str | None, agent: Agent | None, tools: Container[str], tx: Transaction
) -> Resolved:
    previous = tx.response(internal_id("resp", previous_id := body.previous_response_id or "", "turn"))
    if previous_id and previous is None:
        why = f"previous_response_id: there is no stored response {previous_id[:100]!r}."
        raise RequestError(why, code="previous_response_not_found", param="previous_response_id")
    item_list = tx.open_list(body.conversation.id) if body.conversation else None
    items = dereferenced(tx, body.input)
    if not (messages := messages_of(ITEMS.validate_python(item_list.unread() if item_list else []) + items)):
        raise RequestError("input: it is missing or empty.", param="input")
    caller, transcript = tx.caller, transcripts.Transcript.of(messages, "input")
    setup = body.setup(transcript.instructions, tools)
    if item_list and item_list.stale:
        whole = replace(transcript, earlier=transcripts.drop_unpaired(transcript.earlier))
        message = replace(transcripts.stateless(whole, caller, setup).message, history=whole.earlier)
        submission = Submission(caller, item_list.session_id, replace(message, keep_through=0))
    elif item_list:
        submission = transcripts.continuing(transcript, caller, setup, item_list.session_id)
    elif previous:
        continued = transcripts.continuing(transcript, caller, setup, previous[0].session_id)
        submission = tx.following(*previous, continued)
    elif session_id:
        submission = transcripts.in_session(transcript, caller, setup, session_id)
    else:
        submission = transcripts.stateless(transcript, caller, setup)
    return addressed(submission, agent), item_list, [as_stored(item) for item in items if item_list]


def dereferenced(tx: Transaction, items: Sequence[Item]) -> list[Item]:
    references = [item.id for item in items if isinstance(item, ItemReference)]
    # Or a short request could stand for a long reply many times over.
    if len(set(references)) < len(references):
        raise RequestError("input: an item is referred to more than once.", param="input")
    if len(references) > MAX_REFERENCES:
        raise RequestError(
            f"input: more items are referred to than the limit of {MAX_REFERENCES:,}.", param="input"
        )
    found, size = {}, 0
    for item_id in references:
        found[item_id] = _referent(tx, item_id)
        if (size := size + len(found[item_id].model_dump_json())) > MAX_REFERRED_CHARS:
            why = f"input: the items referred to exceed the limit of {MAX_REFERRED_CHARS:,} characters."
            raise TooLarge(why, param="input")
    return [found[item.id] if isinstance(item, ItemReference) else item for item in items]


def _referent(tx: Transaction, item_id: str) -> Item:
    found: Sequence[object] = ()
    if (response := tx.response(internal_id("msg", item_id, "turn"))) and response[0].ending:
        found = [message_of(response[0].id, response[0].ending, response[1].missed)]
    elif (response := tx.response(internal_id("rs", item_id, "turn"))) and response[0].ending:
        found = [reasoning_of(response[0].id, response[0].ending.reasoning)]
    elif wait := tx.wait(internal_id("fc", item_id, "wait")):
        found = calls_of((wait,))
    if not found:
        raise NotFound(f"input: there is no item {item_id[:100]!r}.", param="input")
    return ITEMS.validate_python(found)[0]
