"""The approvals that a caller may decide, and their decisions."""

from dataclasses import dataclass

from engines.engine import AgentGraphLike
from engines.loop.values import Caller, Json
from engines.loop.waits import WAIT_ID, Wait, WaitKind
from orchestrator.conversations.answers import Answer, check_decider, closing_of
from orchestrator.conversations.edits import Edits, check_repeat, is_edit
from orchestrator.conversations.reviews import Reviews
from orchestrator.errors import Conflict, NotFound
from orchestrator.store import records, waits
from orchestrator.store.database import Database
from orchestrator.store.journal import Journal
from orchestrator.store.queue import OPEN
from orchestrator.store.waits import StoredWait

_UNKNOWN = "There is no such approval."


@dataclass(frozen=True)
class Approvals:
    _database: Database
    _journal: Journal
    _engine: AgentGraphLike
    edits: Edits

    @property
    def reviews(self) -> Reviews:
        return Reviews(self._database)

    async def open_for(self, caller: Caller, limit: int, after: str | None = None) -> list[StoredWait]:
        start = await self.get(caller, after) if after else None
        return await self._database.read(waits.approvals_for, caller, start, limit)

    async def get(self, caller: Caller, wait_id: str) -> StoredWait:
        """An approval that is the caller's to decide, whether or not it is still open."""
        known = await self._database.read(waits.get, wait_id) if WAIT_ID.fullmatch(wait_id) else None
        if known is None or known.wait.kind is not WaitKind.APPROVAL:
            raise NotFound(_UNKNOWN)
        if caller.subject != known.wait.owner.subject and not known.wait.may_decide(caller):
            raise NotFound(_UNKNOWN)
        # An erasure closes it at once, but may keep its row for a while.
        key = known.conversation_id
        if known.status != OPEN and not await self._database.read(records.conversation_by_id, key):
            raise NotFound(_UNKNOWN)
        check_decider(known.wait, caller)
        return known

    async def decide(
        self, caller: Caller, wait_id: str, approve: bool, reason: str, arguments: Json | None = None
    ) -> str:
        """Decide an approval, and give the turn that carries it out. A repeat gives the same turn."""
        known, answer = await self.get(caller, wait_id), Answer(approve, reason, arguments)
        closing, edit = closing_of(known.wait, answer), is_edit(known.wait, approve, arguments)
        edited = await self.edited(caller, known, answer)
        closed = await self._database.write(
            waits.close_wait, self._journal, known, closing, caller, reason, edited=edited
        )
        self._engine.invoke(known.conversation_id)
        if closed is None:
            raise NotFound(_UNKNOWN)
        if closed.status != closing or not closed.resumed_by:
            raise Conflict(f"This approval is already closed: {closed.status}.", code="already_closed")
        check_repeat(closed, arguments if edit else None)
        return closed.resumed_by

    async def edited(self, caller: Caller, known: StoredWait, answer: Answer) -> Wait | None:
        """An open approval with the answer's arguments, if those are an edit. A bad one is refused."""
        wait, arguments = known.wait, answer.arguments
        if known.status != OPEN or arguments is None or not is_edit(wait, answer.approve, arguments):
            return None
        check_decider(wait, caller)
        return await self.edits.checked(known, caller, arguments)
