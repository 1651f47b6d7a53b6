"""Daily token caps and the request rate limit. They are kept in the store, so replicas share them."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from engines.loop.thinking import Need, Offer
from engines.loop.values import Caller, ModelError, Prompt, Reply, ToolSpec, Usage
from engines.ports import Model, Offers
from orchestrator.errors import CapSpent, TooMany
from orchestrator.settings.oversight import OversightSettings
from orchestrator.store import intake, usage
from orchestrator.store.database import Database
from orchestrator.store.intake import Submission

CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Budget:
    database: Database
    settings: OversightSettings

    async def admit(self, caller: Caller) -> None:
        """Before a model call outside any turn. Raises a `RequestError`; with no limit set, it is free."""
        await self._admit(caller, None)

    async def spend(self, caller: Caller, spent: Usage) -> None:
        """After such a call. A turn's usage is counted by its own commits."""
        await self.database.write(usage.add, caller.subject, spent)

    async def admit_turn(self, submission: Submission) -> None:
        await self._admit(submission.caller, submission)

    def spent_cap(self, connection: Connection, subject: str) -> str | None:
        """What to tell a subject who may spend no more today."""
        settings = self.settings
        for whose, cap, counted in (
            ("Your", settings.cap_of(subject), subject),
            ("The service's", settings.agent_daily_tokens, None),
        ):
            if cap is not None and usage.spent_today(connection, counted) >= cap:
                return f"{whose} daily cap of {cap} tokens is spent. It starts again at 00:00 UTC."
        return None

    async def _admit(self, caller: Caller, submission: Submission | None) -> None:
        if self.settings.agent_requests_per_minute:
            refusal = await self.database.write(self._refusal, caller.subject, submission)
        elif self.settings.caps_tokens:
            refusal = await self.database.read(self._refusal, caller.subject, submission)
        else:
            return
        if refusal:
            raise refusal

    def _refusal(
        self, connection: Connection, subject: str, submission: Submission | None
    ) -> CapSpent | TooMany | None:
        # A repeat only fetches an answer that has been paid for.
        if submission and intake.earlier_try(connection, submission):
            return None
        if spent := self.spent_cap(connection, subject):
            return CapSpent(spent, headers={"x-should-retry": "false"})
        limit = self.settings.agent_requests_per_minute
        if not (limit and (pause := math.ceil(usage.take_request(connection, subject, limit)))):
            return None
        if submission:
            intake.expect_retry(connection, submission)
        return TooMany(
            f"The limit is {limit} requests a minute. Try again in {pause} s.",
            headers={"retry-after": str(pause)},
        )


@dataclass(frozen=True)
class CappedOffers:
    """Stops the turns that no request announces, or that were let in before the cap was spent."""

    offers: Offers
    budget: Budget

    async def offer(self, need: Need) -> Offer:
        if spent := await self.budget.database.read(self.budget.spent_cap, need.caller.subject):
            raise ModelError(CapSpent.code, spent, retryable=False)
        return await self.offers.offer(need)

    async def search(self, need: Need, query: str) -> tuple[ToolSpec, ...]:
        return await self.offers.search(need, query)


@dataclass(frozen=True)
class MeteredModel:
    """Estimates the usage that a server leaves out, since no cap would otherwise ever be reached."""

    model: Model

    async def reply(self, prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
        reply = await self.model.reply(prompt, on_text)
        if reply.usage != Usage():
            return reply
        given = [message.text for message in prompt.messages]
        given += [call.arguments for message in prompt.messages for call in message.calls]
        given += [tool.description + json.dumps(tool.parameters) for tool in prompt.tools]
        made = [reply.text, *(call.arguments for call in reply.calls)]
        return replace(reply, usage=Usage(_tokens(given), _tokens(made)))


def _tokens(texts: list[str]) -> int:
    return math.ceil(sum(map(len, texts)) / CHARACTERS_PER_TOKEN)
