"""What a thread's resent history means: what is new in it, and what its client shows already.

The id of each message that we send begins with its turn's id. A history therefore names the turns that the
client has seen, with no record of ours.
"""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import pairwise

from ag_ui import core
from pydantic_core import to_json

from engines.loop.inputs import UserMessage
from engines.loop.submissions import HISTORY_PREFIX, Exchange, RequestInfo, Submission
from engines.loop.tasks import RequestOptions
from engines.loop.values import Caller, Message
from orchestrator.web.ag_ui.request import AssistantMessage, RunInput, Spoken, ToolMessage, message_of
from orchestrator.web.transcripts import MAX_IDS, Transcript, drop_unpaired, is_wait_id

_TURN_ID = re.compile(r"turn-[0-9a-f]{32}(?=:)")


def _turn_of(message_id: str) -> str | None:
    return found[0] if (found := _TURN_ID.match(message_id)) else None


@dataclass(slots=True)
class Shown:
    """What the client has of our output. A run adds the calls and results that it sends."""

    message_ids: set[str] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)
    results: dict[str, str] = field(default_factory=dict)
    texts: dict[tuple[str, str], dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """The texts of messages by their ids, for each turn and role."""
    last_turn: str | None = None

    @classmethod
    def of(cls, given: RunInput) -> "Shown":
        shown = cls({message.id for message in given.messages})
        for message in given.messages:
            if isinstance(message, ToolMessage):
                shown.results[message.tool_call_id] = message_of(message).text
            if isinstance(message, AssistantMessage):
                shown.calls.update(call.id for call in message.tool_calls or ())
            turn = _turn_of(message.id)
            if turn and isinstance(message, AssistantMessage | core.ReasoningMessage):
                shown.last_turn = turn
                if message.content:
                    shown.texts[turn, message.role][message.id] = message.content
        return shown


class History:
    def __init__(self, given: RunInput, caller: Caller) -> None:
        self._given, self._caller = given, caller
        self._spoken = [each for each in given.messages if isinstance(each, Spoken)]
        messages = [message_of(each) for each in self._spoken]
        self._transcript = Transcript.of(messages or [Message("assistant")], "messages")
        self._earlier = self._transcript.earlier if messages else ()
        self._starts = [at for at, each in enumerate(messages) if each.role == "user"]
        self._fingerprints = {at: self._fingerprint(self._spoken[at].id, messages[at]) for at in self._starts}
        self.message = messages[-1] if messages and messages[-1].role == "user" else None
        """The user's message, if that is the last."""

    @property
    def results(self) -> dict[str, str]:
        """The results of front-end tools, by wait id, since the user's message before the new one."""
        start = next((at for at in reversed(self._starts) if at < len(self._earlier)), 0)
        found = [
            (each.call_id or "", each.text) for each in self._earlier[start:] if is_wait_id(each.call_id)
        ]
        return dict(found[-MAX_IDS:])

    @property
    def ends_with_own_result(self) -> bool:
        """Whether the last message is a result that the client added."""
        last = self._spoken[-1] if self._spoken else None
        return isinstance(last, ToolMessage) and not last.is_ours

    def mentions(self, wait_id: str) -> bool:
        return any(wait_id in each.text for each in self._earlier if each.role == "assistant")

    def submission(self, setup: RequestOptions) -> Submission:
        """What the run would submit. Its `request` stays the same when our output is added to the history."""
        history, exchanges = self._exchanges()
        given, results = self._given, self.results
        last = self._fingerprints[self._starts[-1]] if self._starts else ""
        answered = [] if self.message else [*results]
        # Some front ends send a tool's result under the `runId` of the run that asked for it.
        key = self._digest(given.run_id, answered)
        request = RequestInfo(key, self._digest(last, answered) if answered or not last else last)
        message = UserMessage(self._transcript.content, setup)
        plain = Submission(
            self._caller, given.thread_id, message, request, tool_results=results, client_history=history
        )
        if self.message is None:
            return plain
        # A page that was loaded again has at most a greeting, and goes on from where the thread stands.
        first = self._starts[0]
        has_replies = any(each.role == "assistant" for each in self._earlier[first:])
        start = HISTORY_PREFIX if has_replies else self._prefix(self._spoken[first].id)
        return replace(plain, exchanges=exchanges, history_start=start, wait_ids=self._transcript.wait_ids())

    def _exchanges(self) -> tuple[tuple[Message, ...], tuple[Exchange, ...]]:
        """The messages before the new one, without the calls that have no result, and their exchanges."""
        history, exchanges = list[Message](), []
        for start, end in pairwise(sorted({0, *self._starts, len(self._earlier)})):
            history += drop_unpaired(self._earlier[start:end])
            if start in self._fingerprints:
                reply = "".join([each.text for each in self._earlier[start:end] if each.role == "assistant"])
                turn_ids = frozenset(filter(None, (_turn_of(each.id) for each in self._spoken[start:end])))
                exchanges.append(Exchange(self._fingerprints[start], reply, len(history), turn_ids))
        return tuple(history), tuple(exchanges)

    def _fingerprint(self, message_id: str, message: Message) -> str:
        return self._prefix(message_id) + hashlib.sha256(to_json(message.content)).hexdigest()[:32]

    def _prefix(self, message_id: str) -> str:
        """What the fingerprints of every version of one message begin with."""
        return HISTORY_PREFIX + self._digest(message_id)[:32]

    def _digest(self, *parts: object) -> str:
        """A digest that covers the caller and the thread, so that nobody can join another's turn."""
        whose = "ag-ui", self._caller.subject, self._caller.sender, self._given.thread_id
        return hashlib.sha256(to_json([*whose, *parts])).hexdigest()
