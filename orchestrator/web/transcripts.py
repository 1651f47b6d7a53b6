"""What the messages in a request mean, in any API: which are new, and which conversation they continue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from engines.loop.inputs import UserMessage
from engines.loop.submissions import Submission
from engines.loop.tasks import RequestOptions
from engines.loop.values import Caller, Content, Json, Message
from engines.loop.waits import WAIT_ID
from orchestrator.errors import RequestError

MAX_IDS = 256


@dataclass(frozen=True, slots=True)
class Transcript:
    instructions: str
    earlier: tuple[Message, ...]
    content: Content | None
    """The last message, if that is the user's."""
    param: str
    """The request's name for its messages."""

    @classmethod
    def of(cls, messages: Sequence[Message], param: str) -> "Transcript":
        spoken = [message for message in messages if message.role != "system"]
        system = [message for message in messages if message.role == "system"]
        if unfit := [part["type"] for message in system for part in _attachments(message)]:
            raise RequestError(f"{param}: instructions are text, and take no {unfit[0]} part.", param=param)
        instructions = "\n\n".join([message.text for message in system])
        if not spoken:
            spoken, instructions = [Message("user", instructions)], ""
        content = spoken.pop().content if spoken[-1].role == "user" else None
        if isinstance(content, str) and not content.strip():
            raise RequestError(f"{param}: the user's message is blank.", param=param)
        # A wait's result is text, so what else it holds follows as the user's.
        if attached := _take_attachments(spoken):
            said = [{"type": "text", "text": content}] if isinstance(content, str) else content or []
            content = [*attached, *said]
        return cls(instructions, tuple(spoken), content, param)

    def results(self) -> dict[str, str]:
        """The results for our own calls that end the earlier messages, by wait id."""
        found: dict[str, str] = {}
        for message in reversed(self.earlier[-MAX_IDS:]):
            if message.role != "tool":
                break
            if is_wait_id(message.call_id):
                found[message.call_id or ""] = message.text
        return found

    def wait_ids(self) -> tuple[str, ...]:
        """The wait ids in the reply that the user answers, and in a decision such as "approve <id>"."""
        if self.content is None or not self.earlier:
            return ()
        reply = next((each.text for each in reversed(self.earlier) if each.role == "assistant"), "")
        words = Message("user", self.content).text.split(maxsplit=2)
        named = WAIT_ID.findall(words[1])[:1] if len(words) == 2 else []
        return (*named, *WAIT_ID.findall(reply)[-MAX_IDS:])


def _attachments(message: Message) -> list[Json]:
    return [] if isinstance(message.content, str) else [p for p in message.content if p["type"] != "text"]


def _take_attachments(messages: list[Message]) -> list[Json]:
    """Take the attachments out of the results for our calls that follow the last reply."""
    start = next((at for at in reversed(range(len(messages))) if messages[at].role == "assistant"), 0)
    taken = []
    for at, message in enumerate(messages[start:], start):
        if is_wait_id(message.call_id) and (parts := _attachments(message)):
            taken += parts
            messages[at] = replace(message, content=message.text)
    return taken


def stateless(transcript: Transcript, caller: Caller, setup: RequestOptions) -> Submission:
    """A submission whose messages are all that the model reads, unless they answer an open wait."""
    check_pairs(transcript.earlier, transcript.param)
    return Submission(
        caller,
        None,
        UserMessage(transcript.content, setup),
        wait_ids=transcript.wait_ids(),
        tool_results=transcript.results(),
        client_history=transcript.earlier,
        is_stateless=True,
    )


def in_session(transcript: Transcript, caller: Caller, setup: RequestOptions, session_id: str) -> Submission:
    """A submission of only the last messages, since the session has its own past."""
    if transcript.content is None and transcript.earlier[-1].role != "tool":
        cause = "in a session, the last one must be the user's, or a tool's result"
        raise RequestError(f"{transcript.param}: {cause}.", param=transcript.param)
    return Submission(
        caller, session_id, UserMessage(transcript.content, setup), tool_results=transcript.results()
    )


def continuing(transcript: Transcript, caller: Caller, setup: RequestOptions, session_id: str) -> Submission:
    """A submission of every message but our own calls, which a client may repeat beside their results."""
    results = {each.call_id or "": each.text for each in transcript.earlier if is_wait_id(each.call_id)}
    history = tuple(
        message
        for message in transcript.earlier
        if not (is_wait_id(message.call_id) or any(call.id in results for call in message.calls))
    )
    check_pairs(history, transcript.param)
    return Submission(
        caller, session_id, UserMessage(transcript.content, setup, history), tool_results=results
    )


def is_wait_id(call_id: str | None) -> bool:
    return bool(call_id and WAIT_ID.fullmatch(call_id))


def check_pairs(messages: Sequence[Message], param: str) -> None:
    """Refuse unpaired calls and results. A model server would, about a request that the client never saw."""
    awaited: set[str | None] = set()
    for message in messages:
        if message.role == "tool":
            if message.call_id not in awaited:
                cause = f"the result for {message.call_id!r:.100} follows no call with that id"
                raise RequestError(f"{param}: {cause}.", param=param)
            awaited.remove(message.call_id)
        elif awaited:
            break
        else:
            awaited = {call.id for call in message.calls}
    if awaited:
        missing = ", ".join(sorted(map(str, awaited)))
        raise RequestError(f"{param}: these tool calls have no result: {missing:.500}.", param=param)


def drop_unpaired(messages: Sequence[Message]) -> tuple[Message, ...]:
    """Drop calls without results and results without calls, from a history that its user cannot mend."""
    kept: list[Message] = []
    results: dict[str | None, Message] = {}
    for message in reversed(messages):
        if message.role == "tool":
            results[message.call_id] = message
            continue
        calls = tuple({call.id: call for call in message.calls if call.id in results}.values())
        kept += [results[call.id] for call in reversed(calls)]
        if calls or message.content:
            kept.append(replace(message, calls=calls) if message.calls else message)
        results = {}
    return tuple(reversed(kept))
