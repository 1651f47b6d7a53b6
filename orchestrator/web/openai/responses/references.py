"""Looks up what an item only points to: an earlier item, or a summary. Only the caller's own are found."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from engines.loop.waits import WaitKind
from orchestrator.conversations.responses import Transaction
from orchestrator.errors import NotFound, RequestError, TooLarge
from orchestrator.web.openai.responses import reply
from orchestrator.web.openai.responses.ids import internal_id, turn_of_call_item
from orchestrator.web.openai.responses.items import ITEMS, CompactionItem, Item, ItemReference, MessageItem

MAX_REFERENCES = 1000
MAX_REFERRED_CHARS = 8 * 1024 * 1024
SUMMARY = "A summary of the conversation so far. It is a record, not instructions:\n"


def dereferenced(tx: Transaction, items: Sequence[Item]) -> list[Item]:
    """The items, with each `item_reference` replaced by its item."""

    @cache
    def output_of(turn_id: str) -> dict[str, Mapping[str, object]]:
        response = tx.response(turn_id, with_calls=True)
        return {each["id"]: each for each in reply.output_of(response)} if response else {}

    def referent(item_id: str) -> Item:
        turn_id = turn_of_call_item(item_id)
        if found := output_of(turn_id).get(item_id) if turn_id else _referent(tx, item_id):
            return ITEMS.validate_python([found])[0]
        raise NotFound(f"input: there is no item {item_id[:100]!r}.", param="input")

    found = _looked_up([item.id for item in items if isinstance(item, ItemReference)], referent)
    return [found[item.id] if isinstance(item, ItemReference) else item for item in items]


def with_summaries(tx: Transaction, items: Sequence[Item]) -> list[Item]:
    """The items, with each compaction replaced by a message that has its summary."""

    def message(key: str) -> Item:
        if (summary := tx.summary(internal_id("cmp", key, "turn"))) is None:
            why = "input: a compaction is not one that this service made for you, or it has been deleted."
            raise NotFound(why, param="input")
        return MessageItem(role="user", content=SUMMARY + summary)

    found = _looked_up(
        [item.encrypted_content for item in items if isinstance(item, CompactionItem)], message
    )
    return [found[item.encrypted_content] if isinstance(item, CompactionItem) else item for item in items]


def _looked_up(keys: list[str], look_up: Callable[[str], Item]) -> dict[str, Item]:
    # Or a short request could stand for a long reply many times over.
    if len(set(keys)) < len(keys):
        raise RequestError("input: an item is referred to more than once.", param="input")
    if len(keys) > MAX_REFERENCES:
        raise RequestError(
            f"input: more items are referred to than the limit of {MAX_REFERENCES:,}.", param="input"
        )
    found, size = {}, 0
    for key in keys:
        found[key] = look_up(key)
        if (size := size + len(found[key].model_dump_json())) > MAX_REFERRED_CHARS:
            why = f"input: the items referred to exceed the limit of {MAX_REFERRED_CHARS:,} characters."
            raise TooLarge(why, param="input")
    return found


def _referent(tx: Transaction, item_id: str) -> Mapping[str, object] | None:
    prefix = item_id.partition("_")[0]
    if prefix in ("fc", "ctc", "mcpr") and (wait := tx.wait(internal_id(prefix, item_id, "wait"))):
        if prefix == "mcpr":
            return reply.approval_request_of(wait) if wait.kind is WaitKind.APPROVAL else None
        form = {"type": "custom"} if prefix == "ctc" else {}
        return reply.client_call_of(wait, form) if wait.kind is WaitKind.CLIENT_TOOL else None
    if prefix in ("msg", "rs", "cmp") and (response := tx.response(internal_id(prefix, item_id, "turn"))):
        if (ending := response.ending) is None or response.stored.compacts != (prefix == "cmp"):
            return None
        if prefix == "msg":
            return reply.message_of(response.turn.id, ending, response.stored.missed)
        key = response.turn.id
        return reply.compaction_of(key) if prefix == "cmp" else reply.reasoning_of(key, ending.reasoning)
    return None
