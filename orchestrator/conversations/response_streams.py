"""A response's updates. Those of a background response are stored first, so all readers number them alike."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from engines.loop.events import TextDelta
from engines.loop.relay import BREAK, Relay
from engines.loop.turn import Ending
from engines.ports import StoreUnavailable
from orchestrator.conversations import response_records
from orchestrator.conversations.calls import ToolCall
from orchestrator.conversations.following import (
    CallEnded,
    CallRunning,
    CallStarted,
    Client,
    Follower,
    KeepAlive,
    ReasoningText,
    ReplyText,
    TurnEnded,
    Update,
)
from orchestrator.conversations.response_records import ResponseRecord
from orchestrator.conversations.values import Accepted, StoredResponse
from orchestrator.errors import NotFound
from orchestrator.store import records, responses
from orchestrator.store.codec import Codec
from orchestrator.store.database import Database
from orchestrator.store.responses import Piece

PACE_SECONDS = 0.1
"""The pause between writes of a background response's text, and between reads."""
_CALL = Codec[ToolCall](ToolCall)


@dataclass(frozen=True)
class ResponseStreams:
    _database: Database
    _follower: Follower

    def follow(
        self, accepted: Accepted, stored: StoredResponse, client: Client | None = None
    ) -> AsyncGenerator[Update]:
        """The updates of a response's turns, with one `TurnEnded` for them all."""
        if stored.earlier:
            return self._follow_each(accepted, stored, client)
        return self._follower.follow(accepted, client, calls=stored.shows_calls)

    async def store(self, accepted: Accepted, stored: StoredResponse) -> None:
        """Store a background response's updates as they come, for `replay`."""
        position = 0
        with suppress(NotFound):
            async with aclosing(self.follow(accepted, stored)) as updates:
                async for update in updates:
                    if (piece := _piece_of(update)) is None:
                        continue
                    place = accepted.conversation_id, accepted.turn_id, position
                    # PostgreSQL takes no NUL in text. Readers get it with the rest.
                    if "\0" in piece.text or not await self._database.write(
                        responses.add_piece, *place, piece
                    ):
                        return
                    position += 1
                    await asyncio.sleep(PACE_SECONDS if piece.text else 0)

    async def replay(self, turn_id: str, stored: StoredResponse) -> AsyncGenerator[Update]:
        """Yield a background response's updates, on any process. What was not stored comes last."""
        sent, sent_at = list[str](), time.monotonic()
        while True:
            with suppress(StoreUnavailable):
                pieces, ended = await self._database.read(responses.pieces_from, turn_id, len(sent))
                for piece in pieces:
                    sent.append(piece.text)
                    sent_at = time.monotonic()
                    yield _update_of(piece)
                if ended:
                    response = await self._database.read(_read_whole, turn_id, stored)
                    break
            if time.monotonic() - sent_at >= self._follower.keepalive:
                sent_at = time.monotonic()
                yield KeepAlive()
            await asyncio.sleep(PACE_SECONDS)
        assert response.ending
        # Reasoning is not stored in pieces, so it comes whole.
        yield ReasoningText(response.ending.reasoning)
        for call in response.calls:
            yield CallEnded(call) if call.outcome else CallStarted(call)
        yield ReplyText([_rest("".join(sent), response.ending.result)])
        yield TurnEnded(response.turn, response.ending, "")

    async def keep_order(self, turn_id: str, stored: StoredResponse, item_ids: tuple[str, ...]) -> None:
        """Have a response read as it was streamed, where its text may have begun before its calls."""
        if stored.shows_calls and stored.echo["store"] and len(item_ids) > 1 and not stored.order:
            with suppress(StoreUnavailable):
                await self._database.write(responses.set_order, turn_id, item_ids)

    async def _follow_each(
        self, accepted: Accepted, stored: StoredResponse, client: Client | None
    ) -> AsyncGenerator[Update]:
        endings: list[Ending] = []
        for turn_id in (*stored.earlier, accepted.turn_id):
            turn = replace(accepted, turn_id=turn_id, repeated=True)
            text_gap = BREAK if any(each.result for each in endings) else ""
            reasoning_gap = BREAK if any(each.reasoning for each in endings) else ""
            async with aclosing(self._follower.follow(turn, client, calls=stored.shows_calls)) as updates:
                async for update in updates:
                    match update:
                        case ReplyText(pieces):
                            yield ReplyText([text_gap, *pieces])
                            text_gap = ""
                        case ReasoningText(text):
                            yield ReasoningText(reasoning_gap + text)
                            reasoning_gap = ""
                        case TurnEnded(record, ending):
                            endings.append(ending)
                            if turn_id == accepted.turn_id:
                                yield TurnEnded(record, response_records.joined(endings), "")
                        case _:
                            yield update


def _read_whole(connection: Connection, turn_id: str, stored: StoredResponse) -> ResponseRecord:
    if (turn := records.turn(connection, turn_id)) is None:
        raise NotFound("The conversation was erased.")
    return response_records.read(connection, turn, stored)


def _piece_of(update: Update) -> Piece | None:
    match update:
        case ReplyText(pieces):
            return Piece("".join(pieces))
        case CallRunning(call) | CallEnded(call):
            return Piece(tool_call=_CALL.dump(call))
    return None


def _update_of(piece: Piece) -> Update:
    if piece.tool_call and (call := _CALL.read(piece.tool_call)):
        return CallEnded(call) if call.outcome else CallRunning(call)
    return ReplyText([piece.text])


def _rest(sent: str, result: str) -> str:
    relay = Relay()
    relay.token(TextDelta(0, sent))
    return "" if sent.endswith(result) else relay.finish(result)
