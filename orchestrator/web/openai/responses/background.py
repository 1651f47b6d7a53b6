"""The stream of a background response, which any process can resume at any event.

Text is stored before anyone is sent it, so every reader numbers the same pieces. The process that took
the request does the storing. If it dies, the rest comes as one piece when the turn ends.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from engines.loop.events import TextDelta
from engines.loop.relay import Relay
from engines.loop.values import Caller
from engines.ports import StoreUnavailable
from orchestrator.conversations.responses import PACE_SECONDS, Responses
from orchestrator.errors import NotFound
from orchestrator.web.context import ApiContext
from orchestrator.web.openai.responses.events import EventEncoder


async def replay(
    api: ApiContext, responses: Responses, caller: Caller, events: EventEncoder
) -> AsyncIterator[bytes]:
    sent, sent_at = list[str](), time.monotonic()
    yield events.opening()
    while True:
        with suppress(StoreUnavailable):
            pieces, ended = await responses.stored_text(events.turn_id, len(sent))
            sent += pieces
            if frames := events.text(pieces):
                sent_at = time.monotonic()
                yield frames
            if ended:
                yield await _closing(api, caller, events, "".join(sent))
                return
        if time.monotonic() - sent_at >= api.settings.agent_keepalive_seconds:
            sent_at = time.monotonic()
            yield events.keep_alive()
        await asyncio.sleep(PACE_SECONDS)


async def _closing(api: ApiContext, caller: Caller, events: EventEncoder, sent: str) -> bytes:
    with suppress(NotFound):
        if ending := (record := await api.conversations.turn(caller, events.turn_id)).ending:
            # Reasoning is not stored in pieces, so it comes whole.
            frames = events.reasoning(ending.reasoning) + events.text([_rest(sent, ending.result)])
            return frames + events.closing(record, ending)
    return events.error(NotFound("The conversation was erased."))


def _rest(sent: str, result: str) -> str:
    if sent.endswith(result):
        return ""
    relay = Relay()
    relay.token(TextDelta(0, sent))
    return relay.finish(result)
