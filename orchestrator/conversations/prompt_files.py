"""Gives a model the content of the files that its prompt refers to, and keeps that out of the record."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from engines.loop.files import parts_in, ref_in
from engines.loop.values import Json, Message, Prompt, Reply
from engines.ports import Listener, Model, ignore
from orchestrator.conversations.attachments import DELETED, with_content
from orchestrator.store import files
from orchestrator.store.database import Database


@dataclass(frozen=True)
class ModelWithFiles:
    model: Model
    database: Database

    async def reply(self, prompt: Prompt, on_text: Listener, on_reasoning: Listener = ignore) -> Reply:
        if not (references := [part for part in parts_in(prompt.messages) if ref_in(part)]):
            return await self.model.reply(prompt, on_text, on_reasoning)
        filled = await _filled_in(self.database, prompt.conversation_id, references)
        messages = _swapped(prompt.messages, dict(zip(map(id, references), filled, strict=True)))
        try:
            return await self.model.reply(replace(prompt, messages=messages), on_text, on_reasoning)
        finally:
            pairs = [pair for pair in zip(filled, references, strict=True) if pair[0] is not DELETED]
            prompt.sent[:] = [replace(each, messages=_emptied(each.messages, pairs)) for each in prompt.sent]


async def _filled_in(database: Database, conversation_id: str, references: Sequence[Json]) -> list[Json]:
    """For each reference, a part with the file's content."""
    sizes = {part["file"]["file_id"]: part["file"].get("cut_at", part["file"]["size"]) for part in references}
    contents = await database.read(files.contents_in, conversation_id, sizes)

    def fill(part: Json) -> Json:
        file = ref_in(part)
        return with_content(part, file, contents[file.id]) if file and file.id in contents else DELETED

    return await asyncio.to_thread(lambda: [fill(part) for part in references])


def _swapped(messages: Sequence[Message], parts: Mapping[int, Json]) -> tuple[Message, ...]:
    """The messages with some parts replaced. `parts` is by the identity of those."""
    return tuple(
        replace(message, content=[parts.get(id(part), part) for part in message.content])
        if isinstance(message.content, list) and any(id(part) in parts for part in message.content)
        else message
        for message in messages
    )


def _emptied(messages: Sequence[Message], pairs: Sequence[tuple[Json, Json]]) -> tuple[Message, ...]:
    """The messages as they were sent, with references again in place of content."""
    texts = [(filled["text"], part) for filled, part in pairs if filled["type"] == "text"]

    def split(message: Message) -> Message:
        # On the way to the model, parts that were all text were joined. A text file then follows its label.
        if not isinstance(rest := message.content, str):
            return message
        parts: list[Json] = []
        for text, part in texts:
            lead = f"{part['file']['file_id']}]"
            before, found, after = rest.partition(f"{lead}\n{text}")
            if found:
                parts += [{"type": "text", "text": before + lead}, part]
                rest = after.removeprefix("\n")
        return (
            replace(message, content=parts + [{"type": "text", "text": rest}] * bool(rest))
            if parts
            else message
        )

    return tuple(map(split, _swapped(messages, {id(filled): part for filled, part in pairs})))
