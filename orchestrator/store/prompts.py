"""Stores the parts of prompts, and puts a prompt together again from its record."""

import json
from collections.abc import Iterable
from dataclasses import replace

from sqlalchemy import Connection, delete, func, select, text, union_all

from engines import clock
from engines.loop.prompts import INLINE, PromptRecord
from engines.loop.tasks import TOP
from engines.loop.turn import Turn
from engines.loop.values import Json, Message
from orchestrator.store.codec import MESSAGE
from orchestrator.store.prompt_tables import forgotten_messages, prompt_parts
from orchestrator.store.tables import conversations, messages, resent_messages

UNUSED_SECONDS = 2 * 86400
"""A process writes a part again after a day, so a part is not used for longer than this after a write."""

_WRITE = text("""
    INSERT INTO prompt_parts (digest, conversation_id, body, written_at) VALUES (:digest, :key, :body, :now)
    ON CONFLICT (digest) DO UPDATE SET written_at = excluded.written_at
""")


class Incomplete(LookupError):
    """Something that a prompt's record refers to is no longer stored."""


def save(connection: Connection, turn: Turn) -> None:
    now, key = clock.now(), turn.conversation_id
    rows = [
        # As JSON, since PostgreSQL can store no NUL.
        {"digest": digest, "key": None if part.shared else key, "body": _quoted(part.text), "now": now}
        # In one order, so that two commits cannot each hold a row that the other waits for.
        for digest, part in sorted(turn.writes.prompt_parts.items())
    ]
    if rows:
        connection.execute(_WRITE, rows)


def prune(connection: Connection) -> None:
    """Delete the catalog's parts that were last used before the oldest conversation began."""
    oldest = connection.scalar(select(func.min(conversations.c.created_at))) or clock.now()
    unused = prompt_parts.c.conversation_id.is_(None), prompt_parts.c.written_at < oldest - UNUSED_SECONDS
    connection.execute(delete(prompt_parts).where(*unused))


def read(
    connection: Connection, conversation_id: str, number: int, record: PromptRecord
) -> tuple[list[Message], list[Json], Json]:
    """The messages, tools and options of a prompt of the turn with this number."""
    own = [each for each in record.messages if isinstance(each, str)]
    own += [each[2] for each in record.messages if isinstance(each, tuple) and len(each) == 3]
    texts = _texts(connection, (*record.instructions, *own, record.tools, record.options))
    listed = json.loads(texts[record.tools])
    texts |= _texts(connection, listed)
    stored = _transcript(connection, conversation_id, number, record)
    system = "".join(texts[each] for each in record.instructions)
    found = [Message("system", system)] if system else []
    try:
        for each in record.messages:
            match each:
                case str():
                    found.append(MESSAGE.load(texts[each]))
                case (first, end):
                    found += [stored[position] for position in range(first, end)]
                case (position, kept, rest):
                    whole = stored[position]
                    found.append(replace(whole, content=whole.text[:kept] + texts[rest]))
    except KeyError:
        raise Incomplete from None
    if sum(len(message.text) for message in found) != record.chars:
        raise Incomplete
    return found, [json.loads(texts[each]) for each in listed], json.loads(texts[record.options])


def _quoted(part: str) -> str:
    return json.dumps(part, ensure_ascii=False)


def _texts(connection: Connection, references: Iterable[str]) -> dict[str, str]:
    wanted = set(references)
    found = {each: each.removeprefix(INLINE) for each in wanted if each.startswith(INLINE)}
    query = select(*prompt_parts.c["digest", "body"]).where(prompt_parts.c.digest.in_(wanted - found.keys()))
    found |= {row.digest: json.loads(row.body) for row in connection.execute(query)}
    if len(found) < len(wanted):
        raise Incomplete
    return found


def _transcript(connection: Connection, key: str, number: int, record: PromptRecord) -> dict[int, Message]:
    """The messages that a record refers to, by position, as they were during its turn."""
    spans = [each for each in record.messages if not isinstance(each, str)]
    first = min((each[0] for each in spans), default=0)
    end = max((each[1] if len(each) == 2 else each[0] + 1 for each in spans), default=0)
    count, until = record.resent
    sources = [
        select(*table.c["position", "turn_number", "body"]).where(
            table.c.conversation_id == key,
            table.c.position.between(max(first, until), end - 1),
            table.c.turn_number <= number,
            *([table.c.frame == record.frame] if table is messages else []),
        )
        for table in ((messages, forgotten_messages) if record.frame == TOP else (messages,))
    ]
    # Of the messages that have had one position, the turn saw the latest.
    rows = connection.execute(union_all(*sources).order_by("turn_number"))
    bodies = {row.position: row.body for row in rows}
    sent, shift = resent_messages.c, until - count
    resent = select(sent.position, sent.body).where(
        sent.conversation_id == key, sent.position.between(first - shift, min(end, until) - 1 - shift)
    )
    bodies |= {row.position + shift: row.body for row in connection.execute(resent)}
    return {position: MESSAGE.load(body) for position, body in bodies.items()}
