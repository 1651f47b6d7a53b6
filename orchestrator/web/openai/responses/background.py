"""The stream of a background response, which any process can resume at any event.

Text is stored before anyone is sent it, so every reader numbers the same pieces. The process that took
the request does the storing. If it dies, the rest comes as one piece when the turn ends.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress

from engines.loop.events import TextDelta
from engines.loop.relay import Relay
from engines.ports import StoreUnavailable
from orchestrator.conversations.following import ReplyText
from orchestrator.errors import NotFound
from orchestrator.store import records, responses
from orchestrator.store.intake import Accepted
from orchestrator.web.context import ApiContext
from orchestrator.web.openai.responses.events import EventEncoder

PACE_SECONDS = 0.1
"""Between writes, and between reads."""


class Recorder:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, api: ApiContext, accepted: Accepted) -> None:
        task = asyncio.create_task(_record(api, accepted))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


async def _record(api: ApiContext, accepted: Accepted) -> None:
    database, position = api.conversations.database, 0
    with suppress(StoreUnavailable, NotFound):
        async with aclosing(api.follower.follow(accepted)) as updates:
            async for update in updates:
                if isinstance(update, ReplyText):
                    # PostgreSQL takes no NUL in text. Readers get it with the rest.
                    piece = "".join(update.pieces)
                    place = accepted.conversation_id, accepted.turn_id, position
                    if "\0" in piece or not await database.write(responses.add_piece, *place, piece):
                        return
                    position += 1
                    await asyncio.sleep(PACE_SECONDS)


async def replay(api: ApiContext, turn_id: str, events: EventEncoder) -> AsyncIterator[bytes]:
    database, sent, spoke_at = api.conversations.database, list[str](), time.monotonic()
    yield events.opening()
    while True:
        with suppress(StoreUnavailable):
            pieces, ended = await database.read(responses.pieces_from, turn_id, len(sent))
            sent += pieces
            if frames := events.text(pieces):
                spoke_at = time.monotonic()
                yield frames
            if ended:
                record = await database.read(records.turn, turn_id)
                break
        if time.monotonic() - spoke_at >= api.settings.agent_keepalive_seconds:
            spoke_at = time.monotonic()
            yield events.keep_alive()
        await asyncio.sleep(PACE_SECONDS)
    if record and record.ending:
        # Reasoning is not stored in pieces, so it comes whole.
        yield events.reasoning(record.ending.reasoning) + events.text(
            [_rest("".join(sent), record.ending.result)]
        )
        yield events.closing(record, record.ending)
    else:
        yield events.error(NotFound("The conversation was erased."))


def _rest(sent: str, result: str) -> str:
    if sent.endswith(result):
        return ""
    relay = Relay()
    relay.token(TextDelta(0, sent))
    return relay.finish(result)
