"""Steering: a running turn reads a later message before its next model call, and answers both.

Such a message is queued like any other, so whatever cannot read it leaves it to run in its own turn. Each
commit tells the running turn whether one has come. The store then applies `read` within a commit, under the
conversation's lock, so that a message is either in the transcript or free to be cancelled, and never both.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from engines.loop import context
from engines.loop.inputs import Input, UserMessage
from engines.loop.progress import TurnState
from engines.loop.tasks import Frame, RequestOptions, Stage, Task
from engines.loop.turn import Ending, Turn
from engines.loop.values import Call, Caller, Message, Usage

MAX_MESSAGES = 20
"""The most that one turn reads, since each renews its budget of steps."""


@dataclass(frozen=True, slots=True)
class QueuedMessage:
    id: str
    caller: Caller
    input: Input | None
    """None if it cannot be read."""


def can_read(turn: Turn) -> bool:
    """Whether the top frame's model is about to be asked, or has just given its answer."""
    progress, given = turn.progress, turn.input
    if not turn.at_top or turn.frame.tasks or progress.direct or progress.undo or progress.failure:
        return False
    if turn.taken_over or (isinstance(given, UserMessage) and (given.notice or given.compact)):
        return False
    if (ending := turn.writes.ending) is None:
        return True
    return not ending.announced and any(last.role == "assistant" for last in turn.transcript[-1:])


def choose(turn: Turn, queued: Sequence[QueuedMessage]) -> dict[str, UserMessage]:
    """The messages that the turn may read, by id. None overtakes an earlier one of its sender's."""
    chosen: dict[str, UserMessage] = {}
    added: list[Message] = []
    for each in (each for each in queued if each.caller.is_same_person(turn.caller)):
        # The turn acts with its own roles, which must neither be lent to a message nor kept from it.
        same_roles = {*each.caller.roles} == {*turn.caller.roles}
        if not (same_roles and isinstance(each.input, UserMessage) and _fits(turn, each.input)):
            break
        added += messages_of(each.id, each.input)
        # A prompt that is too long would fail the turn, and so undo its work.
        if len(chosen) + len(turn.progress.steered_by) >= MAX_MESSAGES or not context.has_room(turn, added):
            break
        chosen[each.id] = each.input
    return chosen


def is_due(turn: Turn) -> bool:
    """Whether the queue may hold a message that the turn has not considered, and could read now."""
    return turn.last_steer > max(turn.number, turn.considered) and can_read(turn)


def read(turn: Turn, messages: Mapping[str, UserMessage]) -> None:
    """Put messages into the transcript. A turn that was about to end goes on."""
    progress = turn.progress
    for key, said in messages.items():
        turn.record(*messages_of(key, said))
        progress.steered_by = (*progress.steered_by, key)
        # A message has the steps that its own turn would have had: to run out of them undoes the saga.
        progress.budget_from, progress.repair, turn.writes.ending = progress.model_calls, None, None
        if progress.setup.wants_json:  # Nobody has been shown an earlier answer, and two would not be JSON.
            progress.said = ""


def messages_of(turn_id: str, said: UserMessage) -> list[Message]:
    contents = *(each.content for each in said.history), said.content or ""
    return [Message("user", content, task=turn_id) for content in contents]


def shared(ending: Ending) -> Ending:
    """The ending of a message that the turn has read. What the turn spent is counted once, on the turn."""
    return replace(ending, usage=Usage(), spent=())


def once_read(reader: str) -> TurnState:
    """The state of a message that a turn has read, in case release 0.1.0 ends that turn without it.

    Either release then begins the message as a turn whose one call waits. That ends at once, with these
    words: no model is asked, and nothing is added to the transcript.
    """
    waiting = Task("", Call("", "", "{}"), stage=Stage.WAITING, late=True)
    said = f"This message was read by {reader}, which has the reply."
    return TurnState([Frame(tasks=[waiting])], direct=True, said=said)


def _fits(turn: Turn, said: UserMessage) -> bool:
    """Whether a message is only the user's words, for this turn's agent and on this turn's terms."""
    if said.content is None or said.route or said.notice or said.resent or said.keep_through is not None:
        return False
    if said.agent not in (None, turn.frame.agent) or any(each.role != "user" for each in said.history):
        return False
    pairs = zip(_terms(said.setup), _terms(turn.progress.setup), strict=True)
    return all(not asked or asked == given for asked, given in pairs)


def _terms(setup: RequestOptions) -> tuple[object, ...]:
    # An event's text must not pass for the user's own words, as it would within the user's turn.
    is_event = not setup.decides_in_words
    return setup.instructions, setup.options, setup.client_tools, setup.link_flow, setup.metadata, is_event
