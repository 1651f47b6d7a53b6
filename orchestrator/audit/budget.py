"""Daily caps on tokens and cost, and the request rate limit. Replicas share them through the store."""

import math
from dataclasses import dataclass

from sqlalchemy import Connection

from engines.loop.submissions import Submission
from engines.loop.tool_selection import ToolQuery, ToolSelection
from engines.loop.values import Caller, ModelError, ModelUsage, Reply, ToolSpec
from engines.ports import ToolSelector
from orchestrator.errors import CapSpent, TooMany
from orchestrator.settings.oversight import OversightSettings
from orchestrator.store import intake, takeovers, usage
from orchestrator.store.database import Database
from orchestrator.wording import in_dollars


@dataclass(frozen=True)
class Budget:
    database: Database
    settings: OversightSettings

    async def admit(self, caller: Caller, submission: Submission | None = None) -> None:
        """Raise a `RequestError` if the caller is over a limit. With no limit set, this costs nothing."""
        if self.settings.agent_requests_per_minute or self.settings.has_caps:
            transact = self.database.write if self.settings.agent_requests_per_minute else self.database.read
            if refusal := await transact(self._refusal, caller.subject, submission):
                raise refusal

    async def spend(self, caller: Caller, reply: Reply) -> None:
        """Count a model call made outside any turn. A turn's usage is counted by its own commits."""
        await self.database.write(usage.add, caller.subject, [ModelUsage(reply.model, None, reply.usage)])

    async def admit_turn(self, submission: Submission) -> None:
        await self.admit(submission.caller, submission)

    def spent_cap(self, connection: Connection, subject: str) -> str | None:
        """The message for a subject who may spend no more today, or None."""
        for whose, counted in (("Your", subject), ("The service's", None)):
            tokens, dollars = self.settings.caps_of(counted)
            if tokens is None and dollars is None:
                continue
            spent = usage.spent_today(connection, counted)
            if tokens is not None and spent.input_tokens + spent.output_tokens >= tokens:
                cap = f"{tokens} tokens"
            elif dollars is not None and (spent.cost or 0) >= dollars:
                cap = in_dollars(dollars)
            else:
                continue
            return f"{whose} daily cap of {cap} is spent. It starts again at 00:00 UTC."
        return None

    def _refusal(
        self, connection: Connection, subject: str, submission: Submission | None
    ) -> CapSpent | TooMany | None:
        # A repeat only fetches an answer that has been paid for.
        if submission and intake.find_duplicate(connection, submission):
            return None
        spent = self.spent_cap(connection, subject)
        # A message to a person calls no model.
        if spent and not (submission and takeovers.goes_to_a_person(connection, submission)):
            return CapSpent(spent, headers={"x-should-retry": "false"})
        limit = self.settings.agent_requests_per_minute
        if not (limit and (pause := math.ceil(usage.take_request(connection, subject, limit)))):
            return None
        return TooMany(
            f"The limit is {limit} requests a minute. Try again in {pause} s.",
            headers={"retry-after": str(pause)},
        )


@dataclass(frozen=True)
class CappedSelector:
    """A selector that fails once a cap is spent, for turns with no request and those already admitted."""

    selector: ToolSelector
    budget: Budget

    async def select(self, query: ToolQuery) -> ToolSelection:
        if spent := await self.budget.database.read(self.budget.spent_cap, query.caller.subject):
            raise ModelError(CapSpent.code, spent, retryable=False)
        return await self.selector.select(query)

    async def search(self, query: ToolQuery, text: str) -> tuple[ToolSpec, ...]:
        return await self.selector.search(query, text)
