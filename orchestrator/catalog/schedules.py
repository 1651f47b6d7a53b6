"""The `Schedule` manifest. Its `runAs` is trusted: no token proves that subject or those roles."""

from collections.abc import Iterator
from typing import ClassVar

from pydantic.alias_generators import to_camel

from engines import clock
from engines.loop import cron, schedules
from engines.loop.runs import derive_id
from engines.loop.values import Caller
from orchestrator.catalog.entries import Names, Resource, Scalar, StrictModel, Text

LONGEST_NAME = 240
"""The limit on a subject, a role, a session id, and the name that a default session id holds."""


class RunAs(StrictModel):
    subject: Scalar
    roles: Names


class Schedule(Resource):
    kind: ClassVar[str] = "Schedule"

    cron: Text
    time_zone: Text | None = None
    request: Text
    session_id: Scalar | None = None
    agent_ref: Text | None = None
    run_as: RunAs

    def in_zone(self, default: str) -> schedules.Schedule:
        """The schedule as the loop has it, less who answers it."""
        caller = Caller(self.run_as.subject, self.run_as.roles)
        key, zone = derive_id("sched", "manifest", self.name), self.time_zone or default
        return schedules.Schedule(key, caller, self.cron, zone, self.request, name=self.name)

    def validate_spec(self) -> Iterator[str]:
        try:
            schedules.check(self.in_zone("UTC"), clock.now())
        except cron.InvalidSchedule as error:
            yield to_camel(error.field) + str(error).removeprefix(error.field)
        names = {
            "metadata.name": self.name,
            "runAs.subject": self.run_as.subject,
            "sessionId": self.session_id,
        }
        roles = (("A role of runAs", role) for role in self.run_as.roles)
        for field, name in (*names.items(), *roles):
            if name is not None and not (name.strip() and name.isprintable() and len(name) <= LONGEST_NAME):
                yield f"{field} must be 1 to {LONGEST_NAME} printable characters."

    def notices(self) -> Iterator[str]:
        try:
            cron.check(self.in_zone("UTC").cron, "UTC", clock.now(), least_interval=60)
        except cron.InvalidSchedule:
            yield "It fires more than once a minute. Of six fields, the first is the second."
