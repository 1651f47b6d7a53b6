"""A message and its resumptions as one piece of work, for protocols whose tasks outlive a turn."""

import asyncio
from collections.abc import AsyncGenerator, Collection, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace

from engines.loop.tasks import RequestOptions
from engines.loop.values import Caller
from engines.ports import StoreUnavailable
from orchestrator.conversations.answers import Answer, own_wait, take_answers
from orchestrator.conversations.following import Client, Follower, KeepAlive, Update
from orchestrator.conversations.service import Conversations
from orchestrator.errors import NotFound
from orchestrator.store import saga_lists, sagas
from orchestrator.store.intake import Accepted
from orchestrator.store.saga_lists import ListPlace, SagaFilter
from orchestrator.store.sagas import Saga
from orchestrator.store.waits import StoredWait

POLL_SECONDS = 0.5
LONGEST_POLL_SECONDS = 3


@dataclass(frozen=True, slots=True)
class SagaPaused:
    """No turn of the saga is queued or running. It is over, or it waits."""

    saga: Saga


@dataclass(frozen=True)
class Sagas:
    _conversations: Conversations
    _follower: Follower

    async def get(self, caller: Caller, turn_id: str) -> Saga:
        """The caller's saga that has this turn."""
        database = self._conversations.database
        saga = await database.read(sagas.of_turn, turn_id) if turn_id.isprintable() else None
        if saga is None or saga.turns[0].subject != caller.subject:
            raise NotFound("There is no such turn.")
        return saga

    async def newest(
        self, caller: Caller, wanted: SagaFilter, after: ListPlace | None, limit: int
    ) -> tuple[list[ListPlace], int]:
        """One page of the caller's sagas, the last to change first, and the number of all that match."""
        return await self._conversations.database.read(
            saga_lists.newest, caller.subject, wanted, after, limit
        )

    async def wait(self, caller: Caller, wait_id: str, session_id: str | None = None) -> StoredWait:
        """A wait, open or closed, of one of the caller's own conversations, or of the one that is named."""
        return (await self._conversations.database.read(own_wait, caller, wait_id, session_id))[0]

    async def answer(
        self,
        caller: Caller,
        answers: Mapping[str, Answer],
        session_id: str | None = None,
        setup: RequestOptions | None = None,
        *,
        following: bool = False,
    ) -> list[Accepted]:
        """Commit `take_answers`, and tell the engine. With `following`, the turns' follower does that."""
        if not answers:
            return []
        database, journal = self._conversations.database, self._conversations.intake.journal
        answers = {key: await self._checked(caller, key, each, session_id) for key, each in answers.items()}
        turns = await database.write(take_answers, journal, caller, answers, session_id, setup)
        if not following:
            self._conversations.start(turns[0])
        return turns

    async def cancel(self, caller: Caller, saga: Saga) -> None:
        """Stop the saga and undo it. One that is over stays as it is."""
        for _ in range(2):  # A turn can end with a wait just before it is reached.
            turn = next((each for each in saga.turns if not each.ending), None)
            if (turn := turn or next((each for each in saga.turns if each.waits), None)) is None:
                return
            await self._conversations.cancel(caller, turn.id)
            if (saga := await self.get(caller, saga.id)).status != "waiting":
                return

    async def follow(
        self,
        caller: Caller,
        accepted: Accepted,
        client: Client | None = None,
        *,
        tokens: bool = True,
        through_waits: bool = False,
    ) -> AsyncGenerator[Update | SagaPaused]:
        """Yield the updates of this turn and of the saga's later ones, and `SagaPaused` whenever it rests.

        That is the last update, unless `through_waits` is set and the saga waits.
        """
        following: Accepted | None = accepted
        while following:
            async with aclosing(self._follower.follow(following, client, tokens)) as updates:
                async for update in updates:
                    yield update
            saga, last = await self._get_patiently(caller, following.turn_id), following.turn_id
            if (following := _turn_after(saga, last)) is None:
                yield SagaPaused(saga)
            while following is None and through_waits and saga.status == "waiting":
                saga = await self.await_change(caller, saga)
                if (following := _turn_after(saga, last)) is None:
                    yield KeepAlive() if saga.status == "waiting" else SagaPaused(saga)

    async def await_change(self, caller: Caller, saga: Saga, stop: asyncio.Event | None = None) -> Saga:
        """A saga that waits, as it stands after `await_closing`."""
        await self.await_closing(caller, saga.session_id, [wait.id for wait in saga.waits], stop)
        return await self._get_patiently(caller, saga.id)

    async def await_closing(
        self, caller: Caller, session_id: str, wait_ids: Collection[str], stop: asyncio.Event | None = None
    ) -> bool:
        """Whether one of a conversation's waits closes before a keep-alive period ends or `stop` is set."""
        pause, left = POLL_SECONDS, self._follower.keepalive
        while left > 0 and not (stop and stop.is_set()):
            await asyncio.sleep(min(pause, left))
            pause, left = min(pause * 1.2, LONGEST_POLL_SECONDS), left - pause
            with suppress(StoreUnavailable):
                conversation = await self._conversations.conversation(caller, session_id)
                if not set(wait_ids) <= {wait.id for wait in conversation.waits}:
                    return True
        return False

    async def result(self, caller: Caller, accepted: Accepted, client: Client | None = None) -> Saga:
        """The saga, once it is over or waits."""
        updates = self.follow(caller, accepted, client, tokens=False)
        [paused] = [each async for each in updates if isinstance(each, SagaPaused)]
        return paused.saga

    async def _checked(self, caller: Caller, wait_id: str, answer: Answer, session_id: str | None) -> Answer:
        if answer.arguments is None:
            return answer
        known = await self.wait(caller, wait_id, session_id)
        return replace(answer, edited=await self._conversations.approvals.edited(caller, known, answer))

    async def _get_patiently(self, caller: Caller, turn_id: str) -> Saga:
        while True:
            with suppress(StoreUnavailable):
                return await self.get(caller, turn_id)
            await asyncio.sleep(LONGEST_POLL_SECONDS)


def _turn_after(saga: Saga, turn_id: str) -> Accepted | None:
    later = saga.turns[[each.id for each in saga.turns].index(turn_id) + 1 :]
    return Accepted.earlier(later[0]) if later else None
