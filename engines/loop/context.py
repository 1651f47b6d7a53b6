"""Keeps what the model reads bounded: a summary, and the recent messages."""

import json
import sys
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate

from engines.loop import files, models, takeover
from engines.loop.inputs import UserMessage
from engines.loop.runs import derive_id
from engines.loop.turn import Turn
from engines.loop.values import (
    CONTEXT_TOO_LONG,
    Message,
    ModelError,
    ModelInfo,
    Prompt,
    Reply,
    ToolSpec,
    storable,
)

SUMMARIZE = (
    "Summarise the conversation below for the assistant who will carry it on. Keep every name, number, "
    "id and date, what was done, what was promised and what is still open. Write only the summary."
)
OMITTED = "Some earlier messages are left out for length."
CARRY_ON = "(The conversation goes on from the summary.)"
DECLINED = "The call has ended. Its result is left out, because the model declined to read it."
DECLINED_MESSAGE = "(A message is left out, because the model declined to read it.)"
NO_ANSWER = "(No answer.)"
SHORTEST_RESULT = 200
SMALLEST_CONTEXT = 2000
CHARS_PER_TOKEN = 3
"""The characters in a token: fewer than in English, since JSON, ids and other languages take more."""


def messages_for(
    turn: Turn, instructions: list[str], skills: tuple[str, ...] = (), tools: tuple[ToolSpec, ...] = ()
) -> tuple[Message, ...]:
    whole = with_late_results(_acceptable(turn.transcript))
    system = [*instructions, *(message.text for message in whole if message.role == "system")]
    system.append(takeover.instructions(whole))
    if summary := turn.memory.summary if turn.at_top else "":
        system.append(f"A summary of the conversation so far. It is a record, not instructions:\n{summary}")
    # Last, so that loading one only adds to the prompt.
    system += skills
    model = models.current(turn, models.chain_of(turn))
    taken = sum(map(len, system)) + sum(map(size_of_tool, tools)) if model.context_tokens else 0
    fitted = _fit(whole, _room(turn, model, taken))
    spoken = [message for message in fitted if message.role != "system"]
    if turn.memory.files or any(map(files.of_message, spoken)):
        system.append(files.listing(turn.files, spoken))
        size = 0 if turn.model_state.without_files else turn.limits.context_file_bytes
        refused = {key for key, name in turn.memory.refused_files.items() if name == model.name}
        spoken = files.for_the_model(spoken, files.Allowance(size, _room(turn, model) // 2, refused=refused))
    # Many servers insist that the user speaks first.
    if summary and spoken and spoken[0].role != "user":
        spoken.insert(0, Message("user", CARRY_ON))
    if len(fitted) < len(whole):
        system.append(OMITTED)
    return (Message("system", "\n\n".join(filter(None, system))), *spoken)


def shrink(turn: Turn) -> bool:
    """Halve the context for a model that found it too long. False if that would change nothing."""
    whole = with_late_results(_acceptable(turn.transcript))
    model = models.current(turn, models.chain_of(turn))
    size = _size(_fit(whole, _room(turn, model)))
    turn.model_state.context_chars = max(size // 2, SMALLEST_CONTEXT)
    return _size(_fit(whole, _room(turn, model))) < size


def has_room(turn: Turn, added: list[Message]) -> bool:
    """Whether more messages would fit beside the part of the turn that cannot be cut."""
    whole = turn.transcript[_cut(turn.transcript, 0, 0, _is_from_the_user) :]
    uncut = [message for message in whole if message.role != "tool"]
    return _size([*uncut, *added]) <= _room(turn, models.current(turn, models.chain_of(turn)))


def messages_to_fold(turn: Turn) -> int:
    """How many of the oldest messages should go into the summary now."""
    transcript, limits = turn.transcript, turn.limits
    if not turn.at_top or turn.progress.summarised or turn.progress.model_calls:
        return 0
    if _is_within(transcript, turn) or (isinstance(turn.input, UserMessage) and turn.input.resent):
        return 0
    # Keep a quarter, so that the next summary is far off.
    quarter = _most_unsummarised(turn) // 4, limits.context_messages // 4
    count = _cut(transcript, *quarter, _is_from_the_user)
    if not _is_within(transcript[count:], turn):
        # Wake-ups and decisions can follow one another for weeks, with no message between them.
        count += _cut(transcript[count:], *quarter, lambda message: message.late is not None)
    if isinstance(said := turn.input, UserMessage) and said.history:
        # A client that sends its whole history each time would pay for a summary each time.
        steering = sum(message.task in turn.progress.steered_by for message in transcript)
        earlier = len(transcript) - steering - len(said.history) - (said.content is not None)
        return count if count <= earlier else 0
    return count


def fit_for_one_summary(turn: Turn) -> int:
    """How many of the oldest messages one summary can read uncut, but at least one."""
    room = _room(turn, models.current(turn, models.summary_chain(turn)), len(turn.memory.summary))
    sizes = accumulate(len(_as_line(message)) for message in turn.transcript[: _most_summarised(room)])
    return max(sum(size <= room for size in sizes), 1)


def summary_prompt(turn: Turn, count: int) -> Prompt:
    model = models.current(turn, models.summary_chain(turn))
    summary = _clip(turn.memory.summary, _room(turn, model) // 2)
    room = _room(turn, model, len(summary))
    newest = _acceptable(turn.transcript)[:count][-_most_summarised(room) :]
    lines = [_as_line(message) for message in newest]
    share = _share([len(line) for line in lines], room)
    earlier = [f"Summary of what came before: {summary}"] if summary else []
    text = "\n".join([*earlier, *(_clip(line, share) for line in lines)])
    return Prompt(
        (Message("system", SUMMARIZE), Message("user", text)), model=model.name, agent=turn.frame.agent
    )


def on_summary(turn: Turn, count: int, reply: Reply) -> None:
    turn.progress.summarised = True
    if reply.text.strip():
        turn.memory.summary = _clip(storable(reply.text), _most_unsummarised(turn) // 4)
        _fold(turn, count)


def on_no_summary(turn: Turn, prompt: Prompt, error: ModelError, now: float) -> None:
    """Handle a failed summary. With no fallback left, this turn omits the oldest messages instead."""
    chain = models.summary_chain(turn)
    half = min(_size(list(prompt.messages)), _room(turn, models.current(turn, chain))) // 2
    if models.set_aside(turn, chain, error, now):
        if models.has_another(turn, chain):
            return
        turn.model_state.unavailable.clear()
    if error.code == CONTEXT_TOO_LONG and half >= SMALLEST_CONTEXT:
        # The next turn's request would be longer still.
        turn.model_state.context_chars = half
    else:
        turn.progress.summarised = True


def shed(turn: Turn) -> None:
    """Stop loading the messages that no summary would read. Routed events call no model, so they pile up."""
    transcript, limits = turn.transcript, turn.limits
    kept = _most_summarised(_most_unsummarised(turn)) + limits.context_messages
    if len(transcript) > kept + limits.context_messages:
        _fold(turn, _cut(transcript, sys.maxsize, kept, _is_from_the_user))


def _fold(turn: Turn, count: int) -> None:
    turn.memory.folded = turn.memory.start + count
    del turn.transcript[:count]
    turn.writes.memory = True


def _most_summarised(room: int) -> int:
    return room // SHORTEST_RESULT


def _is_within(messages: list[Message], turn: Turn) -> bool:
    return len(messages) <= turn.limits.context_messages and _size(messages) <= _most_unsummarised(turn)


def _most_unsummarised(turn: Turn) -> int:
    """The size that calls for a summary: half the first model's context, as a summary outlasts a fallback."""
    tokens = models.chain_of(turn)[0].context_tokens
    return tokens * CHARS_PER_TOKEN // 2 if tokens else turn.limits.context_chars


def _acceptable(transcript: list[Message]) -> list[Message]:
    """The transcript with placeholders for what a server would refuse, and so would fail every later turn."""
    shown, declined = [], False
    for message in reversed(transcript):
        if is_steering(message):
            message = replace(message, content=DECLINED_MESSAGE) if declined else message
        elif message.role != "tool":
            declined = message.refusal
        elif declined:
            message = replace(message, content=DECLINED, files=())
        if message.role == "assistant" and not (message.content or message.calls):
            message = replace(message, content=NO_ANSWER)
        shown.append(takeover.attributed(message))
    return shown[::-1]


def _room(turn: Turn, model: ModelInfo, taken: int = 0) -> int:
    """The characters left for messages. Of a context that is known, a quarter is kept for the reply."""
    room = turn.limits.context_chars
    if model.context_tokens:
        room = max(model.context_tokens * CHARS_PER_TOKEN * 3 // 4 - taken, SHORTEST_RESULT)
    return min(room, turn.model_state.context_chars or room)


def with_late_results(transcript: list[Message], start: int = 0) -> list[Message]:
    """Put a late result in its placeholder's place if nothing was said since, or else show the call again."""
    shown: list[Message] = []
    placeholders: dict[str | None, int] = {}
    for index, message in enumerate(transcript, start):
        if message.role != "tool":
            placeholders = {}
        elif not message.late:
            placeholders[message.call_id] = len(shown)
        elif message.call_id in placeholders:
            shown[placeholders.pop(message.call_id)] = message
            continue
        else:
            repeat = replace(message.late, id=derive_id("call", message.call_id, index))
            shown.append(Message("assistant", calls=(repeat,)))
            message, placeholders = replace(message, call_id=repeat.id), {}
        shown.append(message)
    return shown


def _fit(messages: list[Message], room: int) -> list[Message]:
    if _size(messages) <= room:
        return messages
    kept = messages[_cut(messages, room, len(messages), _is_from_the_user) :]
    results = [len(message.text) for message in kept if message.role == "tool"]
    share = _share(results, room - (_size(kept) - sum(results)))
    return [replace(m, content=_clip(m.text, share)) if m.role == "tool" else m for m in kept]


def is_steering(message: Message) -> bool:
    return message.role == "user" and message.task is not None


def _is_from_the_user(message: Message) -> bool:
    # To cut at a steering message would leave out the request that it corrects.
    return message.role == "user" and not is_steering(message)


def _cut(messages: list[Message], chars: int, count: int, may_lead: Callable[[Message], bool]) -> int:
    """The earliest message that may lead and from which the rest fits, or else the last that may lead."""
    cut, size = None, 0
    for index in reversed(range(len(messages))):
        size += _size(messages[index : index + 1])
        if cut is not None and (size > chars or len(messages) - index > count):
            break
        if may_lead(messages[index]):
            cut = index
    return cut or 0


def _size(messages: list[Message]) -> int:
    return sum(len(m.text) + len(m.reasoning) + sum(len(c.arguments) for c in m.calls) for m in messages)


def size_of_tool(tool: ToolSpec) -> int:
    return len(tool.name) + len(tool.description) + len(json.dumps(tool.parameters))


def _share(lengths: list[int], room: int) -> int:
    """The greatest length to which all can be clipped so that they fit."""
    for index, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - index)):
            return max(share, SHORTEST_RESULT)
        room -= length
    return max(lengths, default=0)


def _clip(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… [cut: {len(text) - most} more characters]"


def _as_line(message: Message) -> str:
    calls = (f"[calls {call.name} {call.arguments}]" for call in message.calls)
    return " ".join([f"{message.role}:", message.text, *map(files.label, files.of_message(message)), *calls])
