"""Records what each model call was sent, to be committed with the step that made the call."""

import hashlib
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

from pydantic_core import to_json

from engines import clock
from engines.loop.prompts import INLINE, Clipped, PromptPart, PromptRecord, Span
from engines.loop.turn import Turn, Writes
from engines.loop.values import Message, Prompt, SentPrompt, storable

MAX_INLINE_CHARS = 120
MAX_KNOWN_PARTS = 20_000
KNOWN_SECONDS = 86400
"""A part is written again after this long, which tells the store that it is still in use."""
_LOOK_AHEAD = 3


@dataclass
class _Parts:
    conversation_id: str
    found: dict[str, PromptPart] = field(default_factory=dict)

    def add(self, text: str, *, shared: bool = False) -> str:
        """The reference to a text."""
        text = storable(text)
        if len(text) <= MAX_INLINE_CHARS:
            return INLINE + text
        # Two conversations never share a part of their own, so that erasing one leaves nothing of it.
        owner = "" if shared else self.conversation_id
        digest = hashlib.sha256(f"{owner} {text}".encode()).hexdigest()[:32]
        self.found[digest] = PromptPart(text, shared)
        return digest


class PromptRecorder:
    def __init__(self) -> None:
        self._known: OrderedDict[str, float] = OrderedDict()
        """When this process stored each part."""

    def record(
        self,
        turn: Turn,
        prompt: Prompt,
        purpose: Literal["reply", "summary"],
        from_catalog: Sequence[str],
        at: float,
        error: str | None,
    ) -> None:
        """Record a prompt's requests. The transcript must still be as it was when the prompt was made."""
        parts, memory, setup = _Parts(turn.conversation_id), turn.memory, turn.progress.setup
        known = [(text, True) for text in from_catalog]
        known += [(setup.instructions, False), (memory.summary, False)]
        for sent in prompt.sent:
            has_system = bool(sent.messages) and sent.messages[0].role == "system"
            system = sent.messages[0].text if has_system else ""
            record = PromptRecord(
                at=round(at, 3),
                purpose=purpose,
                frame=turn.frame.id,
                agent=prompt.agent,
                model=sent.model,
                provider=sent.provider,
                provider_model=sent.provider_model,
                error=sent.error or (error if sent is prompt.sent[-1] else None),
                instructions=tuple(parts.add(text, shared=shared) for text, shared in _split(system, known)),
                messages=_references(turn, sent.messages[has_system:], parts),
                tools=_tools(turn, prompt, sent, parts),
                options=parts.add(
                    to_json(sent.options).decode(), shared=not (setup.options or setup.client_tools)
                ),
                resent=(memory.resent, memory.resent_until) if turn.at_top else (0, 0),
                chars=sum(len(message.text) for message in sent.messages),
            )
            turn.progress.prompts.append(record)
        stale = clock.now() - KNOWN_SECONDS
        new = {digest: part for digest, part in parts.found.items() if self._known.get(digest, 0) < stale}
        turn.writes.prompt_parts |= new

    def committed(self, writes: Writes) -> None:
        for digest in writes.prompt_parts:
            self._known[digest] = clock.now()
            self._known.move_to_end(digest)
        while len(self._known) > MAX_KNOWN_PARTS:
            self._known.popitem(last=False)


def _split(text: str, known: Sequence[tuple[str, bool]]) -> Iterator[tuple[str, bool]]:
    """Cut a text around the known ones, so that a change to one does not store the others again."""
    for index, (piece, shared) in enumerate(known):
        before, found, after = text.partition(piece) if piece else (text, "", "")
        if found:
            yield from _split(before, known[index + 1 :])
            yield piece, shared
            text = after
    if text:
        yield text, False


def _references(turn: Turn, sent: Iterable[Message], parts: _Parts) -> tuple[Span | Clipped | str, ...]:
    transcript, start = turn.transcript, turn.memory.start if turn.at_top else 0
    places = {id(message): index for index, message in enumerate(transcript)}
    found: list[Span | Clipped | str] = []
    cursor, first = 0, None
    for message in sent:
        index = places.get(id(message))
        if index is None:
            # Fitting a prompt to a model copies some messages, changes some, and adds others.
            near = range(cursor, min(cursor + _LOOK_AHEAD, len(transcript)))
            index = next((each for each in near if _is_from(message, transcript[each])), None)
        if index is None:
            bare = replace(message, reasoning="", state=None, offered=())
            found.append(parts.add(to_json(bare).decode()))
            first = None
            continue
        if message.content != transcript[index].content:
            kept = _kept_chars(message.text, transcript[index].text)
            found.append((start + index, kept, parts.add(message.text[kept:])))
            first = None
        elif first is not None and index == cursor:
            found[-1] = (start + first, start + index + 1)
        else:
            found.append((start + index, start + index + 1))
            first = index
        cursor = index + 1
    return tuple(found)


def _is_from(sent: Message, stored: Message) -> bool:
    if (sent.role, sent.calls, sent.call_id) != (stored.role, stored.calls, stored.call_id):
        return False
    return sent.content == stored.content or (sent.role == "tool" and isinstance(sent.content, str))


def _kept_chars(text: str, whole: str) -> int:
    """How much of a result was kept, if it was cut and given a short note."""
    kept = max(len(text) - MAX_INLINE_CHARS, 0)
    return kept if whole.startswith(text[:kept]) else 0


def _tools(turn: Turn, prompt: Prompt, sent: SentPrompt, parts: _Parts) -> str:
    clients = {spec.name for spec in turn.progress.setup.client_tools}
    if not (clients and sent.tools):
        reference, found = _catalog_tools(sent.tools)
        parts.found |= found
        return reference
    pairs = zip(prompt.tools, sent.tools, strict=True)
    each = [parts.add(text, shared=spec.name not in clients) for spec, text in pairs]
    return parts.add(to_json(each).decode())


@lru_cache(64)
def _catalog_tools(tools: tuple[str, ...]) -> tuple[str, dict[str, PromptPart]]:
    parts = _Parts("")
    each = [parts.add(text, shared=True) for text in tools]
    return parts.add(to_json(each).decode(), shared=True), parts.found
