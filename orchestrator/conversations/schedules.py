"""The schedules service: what a user, an operator and the catalog can do to schedules."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from engines import clock
from engines.loop.cron import InvalidSchedule
from engines.loop.runs import derive_id
from engines.loop.schedules import Schedule, check, message_of
from engines.loop.submissions import Submission
from engines.loop.values import Caller
from orchestrator.conversations.schedule_views import ScheduleView
from orchestrator.conversations.service import Conversations
from orchestrator.errors import Conflict, Forbidden, NotFound, RequestError, TooMany
from orchestrator.settings.core import CoreSettings
from orchestrator.settings.schedules import ScheduleSettings
from orchestrator.store import erasures, firing, intake, people, queue, schedules
from orchestrator.store.schedules import StoredSchedule


@dataclass(frozen=True, slots=True)
class Declared:
    """A schedule as a manifest has it."""

    schedule: Schedule
    session_id: str


@dataclass(frozen=True)
class Schedules:
    conversations: Conversations
    core: CoreSettings
    settings: ScheduleSettings

    async def create(
        self,
        caller: Caller,
        cron: str,
        time_zone: str | None,
        request: str,
        session_id: str | None = None,
        key: str | None = None,
    ) -> ScheduleView:
        """Make a schedule that runs as the caller. A repeat with the same `key` gives the first one."""
        schedule_id = derive_id("sched", caller.subject, caller.sender, key or secrets.token_hex(16))
        zone = time_zone or self.core.agent_time_zone.key
        schedule = Schedule(schedule_id, caller, cron, zone, request)
        try:
            first = check(schedule, clock.now(), self.settings.agent_schedule_min_interval_seconds)
        except InvalidSchedule as error:
            raise RequestError(str(error), param=error.field) from None
        # Or making and deleting schedules would be a way around the limit on requests.
        await self.conversations.admit(Submission(caller, session_id, message_of(schedule)))
        database = self.conversations.database
        made = await database.write(self._create, schedule, session_id or schedule_id, first)
        self.conversations.engine.invoke(made.conversation_id)
        return (await database.read(self._views, [made]))[0]

    async def get(self, caller: Caller, schedule_id: str) -> StoredSchedule:
        """A schedule that runs as the caller or, for an operator, anyone's."""
        read = self.conversations.database.read
        known = await read(schedules.get, schedule_id) if schedule_id.isprintable() else None
        if known is None or not (known.schedule.caller.is_same_person(caller) or self._is_operator(caller)):
            raise NotFound("There is no such schedule.")
        return known

    async def page(
        self, caller: Caller, after: str | None, limit: int, *, everyones: bool = False
    ) -> list[ScheduleView]:
        """The schedules that run as the caller, oldest first. `after` is the last id of the page before."""
        if everyones and not self._is_operator(caller):
            raise Forbidden(f"Everyone's schedules are for the role {self.core.agent_operator_role}.")
        start, whose = await self.get(caller, after) if after else None, None if everyones else caller
        return await self.conversations.database.read(
            lambda connection: self._views(connection, schedules.page(connection, whose, start, limit))
        )

    async def delete(self, caller: Caller, schedule_id: str) -> None:
        known = await self.get(caller, schedule_id)
        if name := known.schedule.name:
            raise Conflict(f"The manifest {name} makes this schedule. Remove it from the catalog.")
        await self.conversations.database.write(self._delete, known, caller)
        self.conversations.engine.invoke(known.conversation_id)

    async def declare(self, wanted: Sequence[Declared], *, is_new: bool) -> None:
        """Make the manifests' schedules these and no others. With none, here or stored, this is one read.

        While another catalog leads, this only adds those that are missing. Or replicas would undo each
        other's changes all through a deploy, and each undoing would drop a schedule's next time.
        """
        database, by_name = self.conversations.database, {each.schedule.name: each for each in wanted}
        stored = await database.read(schedules.declared)
        digest = derive_id("catalog", *sorted(map(repr, wanted)))
        leads = bool(stored or wanted) and await database.write(schedules.lead, digest, is_new)
        for known in stored:
            if not leads:
                by_name.pop(known.schedule.name, None)
            elif (each := by_name.get(known.schedule.name)) is None:
                await database.write(self._delete, known, None)
                self.conversations.engine.invoke(known.conversation_id)
            elif each == Declared(known.schedule, known.session_id):
                del by_name[known.schedule.name]
        for each in by_name.values():
            self.conversations.engine.invoke(await database.write(self._declare, each))

    def _views(self, connection: Connection, found: list[StoredSchedule]) -> list[ScheduleView]:
        since = clock.now() - self.settings.agent_schedule_lapse_seconds
        callers = {each.schedule.caller for each in found if not each.schedule.name}
        lapsed = {each for each in callers if not people.seen_with_roles(connection, each, since)}
        return [
            ScheduleView.of(
                each,
                firing.last_of(connection, each.conversation_id, each.last_turn_id),
                lapsed=each.schedule.caller in lapsed and not each.schedule.name,
            )
            for each in found
        ]

    def _is_operator(self, caller: Caller) -> bool:
        return self.core.agent_operator_role in caller.roles

    def _create(
        self, connection: Connection, schedule: Schedule, session_id: str, first: float
    ) -> StoredSchedule:
        key = self._conversation(connection, schedule.caller.subject, session_id)
        limit = self.settings.agent_max_schedules_per_subject
        has_room = schedules.has_room(connection, schedule.caller, limit)
        if known := schedules.get(connection, schedule.id):
            if (replace(known.schedule, caller=schedule.caller), known.session_id) != (schedule, session_id):
                raise Conflict("This Idempotency-Key was used for another schedule.")
            return known
        if not has_room:
            why = f"You may have {limit} schedules (AGENT_MAX_SCHEDULES_PER_SUBJECT)."
            raise TooMany(f"{why} Delete one first.", code="too_many_schedules") if limit else Forbidden(why)
        schedules.add(connection, key, schedule, first)
        made = schedules.get(connection, schedule.id)
        assert made
        return made

    def _declare(self, connection: Connection, declared: Declared) -> str:
        schedule = declared.schedule
        key = self._conversation(connection, schedule.caller.subject, declared.session_id)
        known = schedules.get(connection, schedule.id)
        if known is None or known.conversation_id != key:
            schedules.remove(connection, schedule.id)
            schedules.add(connection, key, schedule, check(schedule, clock.now()))
        elif known.schedule != schedule:
            schedules.redeclare(connection, known, schedule)
        return key

    def _conversation(self, connection: Connection, subject: str, session_id: str) -> str:
        """Lock or make the conversation, and make it due, so that its engine learns of the schedule."""
        taking = self.conversations.intake
        found = intake.lock_session(connection, subject, session_id)
        key: str = found.id if found else taking.add_conversation(connection, subject, session_id, False)
        schedules.make_due(connection, [key], taking.engine)
        return key

    def _delete(self, connection: Connection, known: StoredSchedule, by: Caller | None) -> None:
        key, intake = known.conversation_id, self.conversations.intake
        conversation = queue.lock(connection, key)
        schedules.remove(connection, known.schedule.id, by=by)
        schedules.make_due(connection, [key], intake.engine)
        is_unused = known.session_id == known.schedule.id and conversation and not conversation.last_number
        if is_unused and not schedules.in_conversation(connection, key):
            erasures.order(connection, intake.journal, key)
