"""Keeps remote runs and their pending answers in the store. Each method is one transaction."""

import secrets
from dataclasses import asdict, fields

from sqlalchemy import ColumnElement, Connection, Executable, Update, delete, func, insert, select, update

from engines import clock
from orchestrator.runners.remote.tracked import PendingAnswer, RunKind, TrackedRun
from orchestrator.store.codec import AGENT_REQUEST
from orchestrator.store.database import Database
from orchestrator.store.remote_tables import installation, remote_answers, remote_runs
from orchestrator.store.runs import ANSWERED
from orchestrator.store.tables import runs, words

CLAIM_SECONDS = 10
SETTLE_SECONDS = 2
"""The pause before an answer is sent again, in which an agent that has it after all can show that."""
_DELIVERED = 1e18
"""The `claimed_until` of an answer that the broker has passed on."""
_KEEP_SECONDS = 86400
"""How long a record is kept past its deadline, so that a late message is still acknowledged."""

_RUN, _ANSWER = remote_runs.c, remote_answers.c
_TRACKED = select(*(_RUN[field.name] for field in fields(TrackedRun)))


class Tracker:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def installation(self) -> str:
        def named(connection: Connection) -> str:
            if not (name := connection.scalar(select(installation.c.name))):
                name = secrets.token_hex(8)
                connection.execute(insert(installation).values(id=1, name=name))
            return str(name)

        return await self._database.write(named)

    async def track(self, tracked: TrackedRun) -> TrackedRun:
        """Store the record, and return it or the earlier one that wins."""

        def add(connection: Connection) -> TrackedRun:
            if known := _find(connection, _RUN.run_id == tracked.run_id):
                return known[0]
            row = {
                **asdict(tracked),
                "kind": tracked.kind.value,
                "tracked_at": clock.now(),
                "next_down_seq": 0,
            }
            connection.execute(insert(remote_runs), row)
            return tracked

        return await self._database.write(add)

    async def get(self, run_id: str) -> TrackedRun | None:
        return next(iter(await self._database.read(_find, _RUN.run_id == run_id.replace("\0", "?"))), None)

    async def open_runs(self) -> list[TrackedRun]:
        return await self._database.read(_find, _RUN.closed_at.is_(None))

    async def update(self, run_id: str, **values: object) -> None:
        await self._change(_run(run_id).values(**values))

    async def launched(self, run_id: str, at: float | None = None) -> None:
        await self.update(
            run_id, launched_at=func.coalesce(_RUN.launched_at, at or clock.now()), closed_at=None
        )

    async def asked(self, run_id: str, seq: int) -> None:
        await self._change(_run(run_id).where(_RUN.asked_seq < seq).values(asked_seq=seq))

    async def count_requests(self, run_id: str, but: int) -> tuple[int, int]:
        """How many other questions and calls the run has made, and how many of them are unanswered."""
        counts = select(func.count(), func.count().filter(words.c.status != ANSWERED))
        query = counts.where(words.c.run_id == run_id, words.c.seq != but)
        made, unanswered = await self._database.read(lambda connection: connection.execute(query).one())
        return made, unanswered

    async def count_open_questions(self, run_id: str, but: int) -> int:
        query = select(words.c.body).where(
            words.c.run_id == run_id, words.c.seq != but, words.c.status != ANSWERED
        )
        bodies = await self._database.read(lambda connection: connection.scalars(query).all())
        return sum(AGENT_REQUEST.load(body).kind == "question" for body in bodies)

    async def reserve_numbers(self, run_id: str, count: int) -> range:
        """Reserve sequence numbers for messages to the run. No other caller gets them."""
        take = _run(run_id).values(next_down_seq=_RUN.next_down_seq + count).returning(_RUN.next_down_seq)
        end = await self._database.write(lambda connection: connection.scalar(take)) or count
        return range(end - count, end)

    async def close(self, tracked: TrackedRun) -> None:
        """Close the record, unless the run was launched or stopped since `tracked` was read."""
        unchanged = _run(tracked.run_id).where(
            _RUN.launched_at == tracked.launched_at, _RUN.stop_at == tracked.stop_at
        )
        await self._change(
            delete(remote_answers).where(_ANSWER.run_id == tracked.run_id),
            unchanged.values(closed_at=clock.now(), ended=None),
        )

    async def purge(self) -> None:
        # An unfinished run without its record would be launched again.
        unfinished = select(runs.c.id).where(runs.c.finished_at.is_(None))
        old = _RUN.tracked_at + _RUN.timeout < clock.now() - _KEEP_SECONDS
        await self._change(delete(remote_runs).where(old, _RUN.run_id.not_in(unfinished)))

    async def add_answer(self, answer: PendingAnswer) -> None:
        """Store an answer to send. The first answer to a message wins, and stays delivered."""

        def add(connection: Connection) -> None:
            wanted = select(runs.c.id).where(runs.c.id == answer.run_id, runs.c.finished_at.is_(None))
            if (
                connection.scalar(wanted)
                and not connection.execute(select(_ANSWER.seq).where(_is(answer))).first()
            ):
                row = {"run_id": answer.run_id, "seq": answer.seq, "is_prompt": answer.is_prompt}
                connection.execute(
                    insert(remote_answers).values(**row, message=answer.data.decode(), claimed_until=0)
                )

        await self._database.write(add)

    async def pending_answers(self) -> list[PendingAnswer]:
        query = select(remote_answers).where(
            _ANSWER.message.is_not(None), _ANSWER.claimed_until < clock.now()
        )
        rows = await self._database.read(
            lambda connection: connection.execute(query.order_by(_ANSWER.seq)).all()
        )
        return [PendingAnswer(row.run_id, row.seq, row.is_prompt, row.message.encode()) for row in rows]

    async def claim(self, answer: PendingAnswer) -> float | None:
        """Claim an answer, and return the time until which this caller may send it, if it may."""
        now = clock.now()
        free = _is(answer), _ANSWER.message.is_not(None), _ANSWER.claimed_until < now
        until = now + CLAIM_SECONDS
        return until if await self._change(_claim(until, *free)) else None

    async def unclaim(self, answer: PendingAnswer, claim: float, pause: float = 0) -> None:
        until = clock.now() + pause if pause else 0
        await self._change(_claim(until, _is(answer), _ANSWER.claimed_until == claim))

    async def mark_delivered(self, answer: PendingAnswer) -> None:
        await self._change(_claim(_DELIVERED, _is(answer)))

    async def mark_lost(self, run_id: str, seq: int) -> None:
        """Have an answer sent again, if it counts as delivered."""
        delivered = _ANSWER.run_id == run_id, _ANSWER.seq == seq, _ANSWER.claimed_until == _DELIVERED
        await self._change(_claim(clock.now() + SETTLE_SECONDS, *delivered))

    async def _change(self, *statements: Executable) -> bool:
        """Run the statements, and return whether the last changed a row."""
        counts = await self._database.write(
            lambda connection: [connection.execute(s).rowcount for s in statements]
        )
        return counts[-1] > 0


def _find(connection: Connection, condition: ColumnElement[bool]) -> list[TrackedRun]:
    rows = connection.execute(_TRACKED.where(condition)).mappings()
    return [TrackedRun(**{**row, "kind": RunKind(row["kind"])}) for row in rows]


def _run(run_id: str) -> Update:
    return update(remote_runs).where(_RUN.run_id == run_id)


def _claim(until: float, *conditions: ColumnElement[bool]) -> Update:
    return update(remote_answers).where(*conditions).values(claimed_until=until)


def _is(answer: PendingAnswer) -> ColumnElement[bool]:
    return (_ANSWER.run_id == answer.run_id) & (_ANSWER.seq == answer.seq)
