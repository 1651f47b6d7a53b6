"""Puts finished conversations straight into a store, as rows that search has yet to index."""

import secrets
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection

from engines.loop.inputs import UserMessage
from engines.loop.memory import Memory
from engines.loop.submissions import RequestInfo
from engines.loop.turn import Ending
from engines.loop.values import Caller
from orchestrator.store import queue
from orchestrator.store.codec import ENDING, MEMORY
from orchestrator.store.rows import insert_all
from orchestrator.store.tables import conversations, turns


def seed(connection: Connection, chats: Iterable[tuple[str, float, Sequence[tuple]]]) -> list[str]:
    """Each chat is a subject, a time, and pairs of a message and a reply. Gives the conversations' ids.

    A message is text or an input, and a reply is text, an `Ending`, or None if there is none yet.
    """
    chat_rows, turn_rows = [], []
    for subject, at, exchanges in chats:
        key = f"conv-{secrets.token_hex(16)}"
        row = {"id": key, "subject": subject, "session_id": f"one-off-{key[-24:]}", "one_off": True}
        row |= {"status": queue.OPEN, "engine": "langgraph", "last_number": len(exchanges)}
        row |= {"silence_deadline": 2.0**33, "memory": MEMORY.dump(Memory())}
        chat_rows.append(row | {"created_at": at, "updated_at": at + len(exchanges)})
        for number, (given, reply) in enumerate(exchanges, 1):
            given = UserMessage(given) if isinstance(given, str) else given
            turn = queue.turn_row(key, number, Caller(subject), given, RequestInfo(has_record=True))
            turn |= {"created_at": at + number, "ending": None, "finished_at": None}
            if reply is not None:
                ending = ENDING.dump(Ending(reply) if isinstance(reply, str) else reply)
                turn |= {"status": queue.SUCCEEDED, "ending": ending, "finished_at": at + number}
            turn_rows.append(turn)
    insert_all(connection, conversations, chat_rows)
    insert_all(connection, turns, turn_rows)
    return [row["id"] for row in chat_rows]
