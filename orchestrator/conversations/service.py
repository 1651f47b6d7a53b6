"""The conversations service. It commits each change first, and then tells the engine."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from engines.engine import AgentGraphLike
from engines.loop.runs import Run
from engines.loop.submissions import Rejected, Submission
from engines.loop.values import Caller, Message
from engines.loop.waits import Closing
from orchestrator.conversations.approvals import Approvals
from orchestrator.conversations.files import Attached, Files, UnknownFile
from orchestrator.conversations.messages import Messages
from orchestrator.conversations.retries import Refusals
from orchestrator.errors import NotFound, RequestError
from orchestrator.store import (
    cancel_previews,
    cancelling,
    erasures,
    histories,
    maintenance,
    records,
    runs,
    titles,
    waits,
)
from orchestrator.store.audit import ERASED
from orchestrator.store.cancel_previews import CancelPreview
from orchestrator.store.database import Database
from orchestrator.store.erasures import Erasure
from orchestrator.store.intake import Accepted, Intake, add_to_size, find_duplicate
from orchestrator.store.records import ConversationRecord, TurnRecord
from orchestrator.store.waits import StoredWait
from orchestrator.trace_context import traceparent

ERASE_TIMEOUT_SECONDS = 10
"""How long a request waits for an erasure. A background loop finishes it after that."""
ERASE_BATCH = 50
LISTEN_SECONDS = 1
_STATUSES = {"invalid_request": 400, "forbidden": 403, "busy": 409, "queue_full": 429}


@dataclass(frozen=True)
class Conversations:
    database: Database
    intake: Intake
    engine: AgentGraphLike
    admit: Callable[[Submission], Awaitable[None]]
    """The check of a submission's budget, which refuses by raising a `RequestError`."""
    files: Files
    approvals: Approvals
    refusals: Refusals = field(default_factory=Refusals)
    release: Callable[[Run], Awaitable[None]] | None = None
    """The launchers' `release`, which calls off what a run has left under way in another system."""

    @property
    def messages(self) -> Messages:
        return Messages(self.database)

    async def submit(
        self,
        submission: Submission,
        *,
        following: bool = False,
        accept: Callable[[Connection, Submission], Accepted] | None = None,
    ) -> Accepted:
        """Record a turn, and tell the engine. With `following`, the caller does that once it is listening.

        `accept` wraps `Intake.accept`, for a protocol that keeps records of its own in the same commit.
        """
        if trace := traceparent():
            submission = replace(submission, request=replace(submission.request, trace=trace))
        async with self.refusals.noted(self.database, submission.request):
            await self.admit(submission)
            with _rejections_as_errors():
                accepted = await self._record(submission, accept or self.intake.accept)
        for turn_id in accepted.interrupted:
            self.engine.cancel(accepted.conversation_id, turn_id)
        # A repeat may follow a commit whose answer was lost, and so whose turn was begun but never run.
        if not following or (accepted.repeated and self.engine.is_eager()):
            self.start(accepted)
        if accepted.begun:
            asyncio.get_running_loop().call_later(LISTEN_SECONDS, self._start_if_left, accepted)
        return accepted

    async def _record(
        self, submission: Submission, accept: Callable[[Connection, Submission], Accepted]
    ) -> Accepted:
        """Record the turn and its files in one commit. What is stored of its messages only refers to them."""
        said, resent = submission.message, submission.client_history
        messages = *resent, *said.history, Message("user", said.content or "")
        try:
            attached = await self.files.attached(
                submission.caller, messages, len(resent), or_providers=submission.names_provider_files
            )
        except UnknownFile:
            # A repeat may come after its file was deleted.
            if await self.repeated(submission) is None:
                raise
            attached = Attached(messages)
        if attached.messages is messages:
            return await self.database.write(accept, submission)
        *earlier, last = attached.messages
        said = replace(said, content=said.content and last.content, history=tuple(earlier[len(resent) :]))
        submission = replace(submission, message=said, client_history=tuple(earlier[: len(resent)]))
        # A turn holds in memory what its prompt carries, as base64.
        carried = min(sum(file.size for file in attached.files), self.files.limits.agent_context_file_bytes)

        def accept_with_files(connection: Connection) -> Accepted:
            if not (accepted := accept(connection, submission)).repeated:
                self.files.keep(connection, accepted.conversation_id, attached)
                add_to_size(connection, accepted.turn_id, carried * 4 // 3)
            return accepted

        return await self.database.write(accept_with_files)

    async def repeated(self, submission: Submission) -> Accepted | None:
        """The turn that this submission repeats, if any. Nothing is recorded."""
        return await self.database.read(find_duplicate, submission)

    def start(self, accepted: Accepted) -> None:
        self.engine.invoke(accepted.conversation_id, accepted.new_conversation)

    def _start_if_left(self, accepted: Accepted) -> None:
        """A client can be gone before anyone listens, and the sweep leaves a begun turn alone for long."""
        # The rows are dropped: by the time that the engine comes, the turn may have been run or cancelled.
        if accepted.begun and accepted.begun.take():
            self.start(accepted)

    async def turn(self, caller: Caller, turn_id: str) -> TurnRecord:
        record = await self.database.read(records.turn, turn_id) if turn_id.isprintable() else None
        if record is None or record.subject != caller.subject:
            raise NotFound("There is no such turn.")
        return record

    async def conversation(self, caller: Caller, session_id: str) -> ConversationRecord:
        known = None
        if session_id.isprintable():
            known = await self.database.read(records.conversation, caller.subject, session_id)
        if known is None:
            raise NotFound("There is no such conversation.")
        return known

    async def by_id(self, key: str, subject: str | None = None) -> ConversationRecord:
        """The conversation with this id. It must be the subject's, if one is given."""
        found = await self.database.read(records.conversation_by_id, key) if key.isprintable() else None
        if found is None or subject not in (None, found.subject):
            raise NotFound("There is no such conversation.")
        return found

    async def newest(
        self, caller: Caller, after: ConversationRecord | None, limit: int
    ) -> list[ConversationRecord]:
        return await self.database.read(records.conversations_of, caller.subject, after, limit)

    async def turns(self, conversation_id: str, after: int, limit: int) -> list[TurnRecord]:
        return await self.database.read(records.turns_of, conversation_id, after, limit, inputs=False)

    async def titles(self, found: Sequence[ConversationRecord], shared: bool = False) -> dict[str, str]:
        return await self.database.read(titles.of, [each.id for each in found], with_history=not shared)

    async def outline(self, conversation_id: str, first: int, last: int | None) -> histories.Outline:
        if outline := await self.database.read(histories.outline, conversation_id, first, last):
            return outline
        raise NotFound("The conversation was erased.")

    async def history(self, conversation_id: str, numbers: list[int]) -> list[histories.TurnHistory]:
        return await self.database.read(histories.read, conversation_id, numbers)

    async def cancel(self, caller: Caller, turn_id: str) -> str:
        """Cancel a turn. Gives the turn that ends as cancelled: this one, or one that undoes its saga."""
        record = await self.turn(caller, turn_id)
        key, journal = record.conversation_id, self.intake.journal
        with _rejections_as_errors():
            cancelled = await self.database.write(cancelling.cancel, journal, key, turn_id, caller)
        self._tell_of_cancel(key, cancelled)
        return cancelled or turn_id

    async def cancel_preview(self, record: TurnRecord) -> CancelPreview:
        return await self.database.read(cancel_previews.preview, record.conversation_id, record.id)

    async def cancel_if_agreed(self, caller: Caller, record: TurnRecord, digest: str) -> bool:
        """Cancel the caller's turn, unless it is too late, or that would do more than a preview showed."""
        key, journal = record.conversation_id, self.intake.journal
        with _rejections_as_errors():
            done, cancelled = await self.database.write(
                cancel_previews.cancel_if_agreed, journal, key, record.id, caller, digest
            )
        if done:
            self._tell_of_cancel(key, cancelled)
        return done

    def _tell_of_cancel(self, key: str, turn_id: str | None) -> None:
        if turn_id:
            self.engine.cancel(key, turn_id)
        else:  # A wake-up may have been withdrawn.
            self.engine.invoke(key)

    async def close_wait(self, known: StoredWait, closing: Closing) -> None:
        """Close a wait that no person decides."""
        await self.database.write(waits.close_wait, self.intake.journal, known, closing, None, "")
        self.engine.invoke(known.conversation_id)

    async def erase(self, conversation_id: str) -> bool:
        """Erase a conversation. False if it is out of reach, and its rows wait for an undoing to end."""
        await self._order_erasure(conversation_id)
        return not await self._await_erasures(key=conversation_id)

    async def erase_subject(self, subject: str) -> tuple[int, int]:
        """Erase a subject. Gives the number of its conversations, and of those that wait for an undoing."""
        if subject.startswith(ERASED):
            raise NotFound("There is no such subject.")
        count = 0
        while some := await self.database.read(maintenance.some_of, subject, ERASE_BATCH):
            for conversation_id in some:
                await self._order_erasure(conversation_id)
            count += len(some)
        await self.database.write(erasures.order_subject, subject)
        left = await self._await_erasures(subject=subject)
        return count, sum(each.conversation_id != erasures.WHOLE_SUBJECT for each in left)

    async def finish_erasures(self, subject: str | None = None, key: str | None = None) -> list[Erasure]:
        """Carry out the erasures that no longer wait for anything, and give the others."""
        left = []
        for erasure in await self.database.read(erasures.unfinished, subject=subject, key=key):
            if not await self.database.read(erasures.is_ready, erasure):
                left.append(erasure)
                continue
            if self.release:
                for run in await self.database.read(runs.dropped, erasure.conversation_id):
                    await self.release(run)
            await self.database.write(erasures.finish, self.intake.journal, erasure)
            if erasure.conversation_id != erasures.WHOLE_SUBJECT:
                # Lets the engine drop its timer, and end the workflow.
                self.engine.invoke(erasure.conversation_id)
        return left

    async def _order_erasure(self, key: str) -> None:
        for turn_id in await self.database.write(erasures.order, self.intake.journal, key):
            self.engine.cancel(key, turn_id)

    async def _await_erasures(self, subject: str | None = None, key: str | None = None) -> list[Erasure]:
        give_up_at, pause = time.monotonic() + ERASE_TIMEOUT_SECONDS, 0.05
        while (left := await self.finish_erasures(subject, key)) and time.monotonic() < give_up_at:
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, 1)
        return left


@contextmanager
def _rejections_as_errors() -> Iterator[None]:
    try:
        yield
    except Rejected as error:
        param = "messages" if error.code == "invalid_request" else None
        raise RequestError(str(error), code=error.code, status=_STATUSES[error.code], param=param) from None
