"""`/invoke` for a gateway that sends a request again once the account that it needed is linked."""

from dataclasses import dataclass

from sqlalchemy import Connection

from engines.loop.submissions import Submission
from engines.loop.values import Caller
from orchestrator.conversations.service import Conversations
from orchestrator.conversations.views import IdentityLink, TurnView
from orchestrator.store import records, resends
from orchestrator.store.intake import Accepted

_RANKS = {"claude": 2, "claude-remote": 2, "github": 1}
"""A record names one account. The gateway waits for Claude's, and could see no other but GitHub's."""


@dataclass(frozen=True)
class Resends:
    conversations: Conversations

    async def submit(self, submission: Submission) -> Accepted:
        return await self.conversations.submit(submission, accept=self._accept)

    async def view(self, caller: Caller, turn_id: str) -> TurnView:
        database, record = self.conversations.database, await self.conversations.turn(caller, turn_id)
        reading = await database.read(resends.read, record)
        if reading.answers_a_repeat:
            await database.write(records.mark_seen, [reading.record.id])
        view = TurnView.of(reading.record)
        if link := max(reading.links, key=lambda each: _RANKS.get(each.provider, 0), default=None):
            view.identityLinkPending = True
            view.identityLink = IdentityLink(provider=link.provider, subject=link.owner)
        return view

    def _accept(self, connection: Connection, submission: Submission) -> Accepted:
        intake = self.conversations.intake
        return resends.join(connection, intake.journal, submission) or intake.accept(connection, submission)
