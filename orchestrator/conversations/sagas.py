"""A message and its resumptions as one piece of work, for protocols whose tasks outlive a turn."""

import asyncio
from collections.abc import AsyncGenerator, Collection, Iterator, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass

from sqlalchemy import Connection

from engines.loop.tasks import RequestOptions
from engines.loop.values import Caller
from engines.loop.waits import WAIT_ID, Closing, WaitKind
from engines.ports import StoreUnavailable
from orchestrator.conversations.following import Client, Follower, KeepAlive, Update
from orchestrator.conversations.service import Conversations
from orchestrator.errors import Conflict, Forbidden, NotFound, RequestError
from orchestrator.store import records, saga_lists, sagas, waits
from orchestrator.store.intake import Accepted
from orchestrator.store.journal import Journal
from orchestrator.store.queue import OPEN
from orchestrator.store.saga_lists import ListPlace, SagaFilter
from orchestrator.store.sagas import Saga
from orchestrator.store.waits import StoredWait

POLL_SECONDS = 0.5
LONGEST_POLL_SECONDS = 3
LONGEST_REASON = 10_000


@dataclass(frozen=True, slots=True)
class Answer:
    """What a client says to a wait that it names by its id."""

    approve: bool | None = None
    """The decision on an approval. None only asks what someone else has decided."""
    text: str = ""
    """The answer to a question, the code that confirms a link, or the reason for a decision."""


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
        calls: bool = False,
        through_waits: bool = False,
    ) -> AsyncGenerator[Update | SagaPaused]:
        """Yield the updates of this turn and of the saga's later ones, and `SagaPaused` whenever it rests.

        That is the last update, unless `through_waits` is set and the saga waits.
        """
        following: Accepted | None = accepted
        while following:
            async with aclosing(self._follower.follow(following, client, tokens, calls=calls)) as updates:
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
        """A saga that waits, once it has moved on, a keep-alive period has passed or `stop` is set."""
        now = saga
        for pause in self._pauses(stop):
            await asyncio.sleep(pause)
            now = await self._get_patiently(caller, saga.id)
            if (len(now.turns), now.waits) != (len(saga.turns), saga.waits):
                break
        return now

    async def await_closing(
        self, caller: Caller, session_id: str, wait_ids: Collection[str], stop: asyncio.Event | None = None
    ) -> bool:
        """Whether one of a conversation's waits closes before a keep-alive period ends or `stop` is set."""
        for pause in self._pauses(stop):
            await asyncio.sleep(pause)
            with suppress(StoreUnavailable):
                conversation = await self._conversations.conversation(caller, session_id)
                if not set(wait_ids) <= {wait.id for wait in conversation.waits}:
                    return True
        return False

    def _pauses(self, stop: asyncio.Event | None) -> Iterator[float]:
        """The pauses between the looks of one keep-alive period."""
        pause, left = POLL_SECONDS, self._follower.keepalive
        while left > 0 and not (stop and stop.is_set()):
            yield min(pause, left)
            pause, left = min(pause * 1.2, LONGEST_POLL_SECONDS), left - pause

    async def result(self, caller: Caller, accepted: Accepted, client: Client | None = None) -> Saga:
        """The saga, once it is over or waits."""
        updates = self.follow(caller, accepted, client, tokens=False)
        [paused] = [each async for each in updates if isinstance(each, SagaPaused)]
        return paused.saga

    async def _get_patiently(self, caller: Caller, turn_id: str) -> Saga:
        while True:
            with suppress(StoreUnavailable):
                return await self.get(caller, turn_id)
            await asyncio.sleep(LONGEST_POLL_SECONDS)


def own_wait(
    connection: Connection, caller: Caller, wait_id: str, session_id: str | None
) -> tuple[StoredWait, str]:
    """A wait of the caller's, and its session, which must be the one that is named, if any."""
    known = waits.get(connection, wait_id) if WAIT_ID.fullmatch(wait_id) else None
    if known and known.wait.owner.subject == caller.subject and known.wait.kind is not WaitKind.WAKE:
        found = sagas.session_of(connection, caller.subject, known.conversation_id)
        if found is not None and session_id in (None, found):
            return known, found
    raise NotFound(f"There is no wait {wait_id[:100]!r} here.")


def take_answers(
    connection: Connection,
    journal: Journal,
    caller: Caller,
    answers: Mapping[str, Answer],
    session_id: str | None,
    setup: RequestOptions | None,
) -> list[Accepted]:
    """Close the caller's waits in one conversation, and give the turns that resume from them, oldest first.

    A wait that is closed already gives its turn too, whoever closed it and however: that turn says what
    happened. If one answer is refused, none is taken. `setup` holds for the last turn that this begins.
    """
    known, turns = [], {}
    for wait_id in answers:
        each, session_id = own_wait(connection, caller, wait_id, session_id)
        known.append(each)
    closings = [_closing(each, caller, answers[each.wait.id]) for each in known]
    last = max((at for at, closing in enumerate(closings) if closing), default=0)
    for at, (each, closing) in enumerate(zip(known, closings, strict=True)):
        how = caller, answers[each.wait.id].text, setup if at == last else None
        closed = waits.close_wait(connection, journal, each, closing, *how) if closing else each
        if closed and closed.resumed_by and (turn := records.turn(connection, closed.resumed_by)):
            turns[turn.number] = Accepted.earlier(turn)
    if not turns:
        raise Conflict("The wait was withdrawn, so nothing resumes from it.", code="already_closed")
    return [turns[number] for number in sorted(turns)]


def _turn_after(saga: Saga, turn_id: str) -> Accepted | None:
    later = saga.turns[[each.id for each in saga.turns].index(turn_id) + 1 :]
    return Accepted.earlier(later[0]) if later else None


def _closing(known: StoredWait, caller: Caller, answer: Answer) -> Closing | None:
    wait = known.wait
    if wait.kind is WaitKind.CLIENT_TOOL:
        raise RequestError(f"{wait.id} awaits the result of one of your own tools. Send it as that.")
    if known.status != OPEN:
        return None
    if not wait.may_decide(caller):
        roles = " or ".join(wait.approver_roles)
        who = f"Someone else with the role {roles}" if roles else "The sender who asked"
        raise Forbidden(f"{who} must decide this call.", code="not_yours_to_decide")
    if wait.kind is WaitKind.APPROVAL:
        if answer.approve is None:
            raise RequestError(f"{wait.id} is an approval. Say whether you approve.")
        if len(answer.text) > LONGEST_REASON:
            raise RequestError(f"The reason is longer than the limit of {LONGEST_REASON:,} characters.")
        return Closing.APPROVED if answer.approve else Closing.DENIED
    return Closing.LINKED if wait.kind is WaitKind.LINK else Closing.ANSWERED
