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
from orchestrator.conversations.values import StoredWait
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
    result_ids: dict[str, str] = field(default_factory=dict)
    """The messages that hold the results, by call. A result that is sent under that id replaces one."""
    texts: dict[tuple[str, str], dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    """The texts of messages by their ids, for each turn and role."""
    last_turn: str | None = None

    @classmethod
    def of(cls, given: RunInput) -> "Shown":
        shown = cls({message.id for message in given.messages})
        for message in given.messages:
            if isinstance(message, ToolMessage):
                shown.results[message.tool_call_id] = message_of(message).text
                shown.result_ids[message.tool_call_id] = message.id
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
        self._fingerprints = {at: self._fingerprint(messages[at]) for at in self._starts}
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

    def shows(self, stored: StoredWait) -> bool:
        """Whether the history has the reply that announced a wait."""
        replies = (each for each in self._spoken if isinstance(each, AssistantMessage))
        return any(_turn_of(e.id) == stored.turn_id or stored.wait.id in (e.content or "") for e in replies)

    def submission(self, setup: RequestOptions) -> Submission:
        """What the run would submit. Its `request` stays the same when our output is added to the history."""
        history, exchanges = self._exchanges()
        given, results = self._given, self.results
        last_id, last = "", ""
        if self._starts:
            last_id, last = self._spoken[self._starts[-1]].id, self._fingerprints[self._starts[-1]]
        answered = [] if self.message else [*results]
        # No id is unique by itself. Some front ends give one to every message, or to every run.
        message_key = self._digest(last_id, len(self._starts), answered)
        fingerprint = self._digest(last, answered) if answered or not last else last
        request = RequestInfo(message_key + self._digest(given.run_id), fingerprint, message_key=message_key)
        message = UserMessage(self._transcript.content, setup)
        plain = Submission(
            self._caller, given.thread_id, message, request, tool_results=results, client_history=history
        )
        if self.message is None:
            return plain
        return replace(plain, exchanges=exchanges, may_be_trimmed=True, wait_ids=self._transcript.wait_ids())

    def _exchanges(self) -> tuple[tuple[Message, ...], tuple[Exchange, ...]]:
        """The messages before the new one, without the calls that have no result, and their exchanges."""
        history, exchanges = list[Message](), []
        for start, end in pairwise(sorted({0, *self._starts, len(self._earlier)})):
            history += drop_unpaired(self._earlier[start:end])
            if start in self._fingerprints:
                reply = "".join([each.text for each in self._earlier[start:end] if each.role == "assistant"])
                turn_ids = frozenset(filter(None, (_turn_of(each.id) for each in self._spoken[start:end])))
                # Without our ids, a reply may have come by another route, in other words. It is not compared.
                shown = reply if turn_ids else ""
                exchanges.append(Exchange(self._fingerprints[start], shown, len(history), turn_ids))
        return tuple(history), tuple(exchanges)

    def _fingerprint(self, message: Message) -> str:
        """Its id is left out, since a history that was loaded again has other ids."""
        return HISTORY_PREFIX + self._digest(message.content)

    def _digest(self, *parts: object) -> str:
        """A digest that covers the caller and the thread, so that nobody can join another's turn."""
        whose = "ag-ui", self._caller.subject, self._caller.sender, self._given.thread_id
        return hashlib.sha256(to_json([*whose, *parts])).hexdigest()
