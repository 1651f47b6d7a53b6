"""Which turns a run shows: those that it asks for, those that its client missed, and those that follow."""

from contextlib import suppress
from dataclasses import dataclass, replace

from engines.loop import steering
from engines.loop.inputs import UserMessage
from engines.loop.values import Caller
from orchestrator.conversations.service import Conversations
from orchestrator.conversations.values import Accepted, ConversationRecord, TurnRecord
from orchestrator.errors import NotFound
from orchestrator.web.ag_ui.intake import Plan

MAX_UNASKED_TURNS = 20
"""The most turns that a run shows before its own, and again after them. Wake-ups can leave thousands."""


@dataclass(frozen=True)
class Turns:
    _conversations: Conversations
    _caller: Caller
    _thread_id: str
    _last_shown: str | None
    """The last turn of which the client shows something, which may be only a part."""

    async def conversation(self) -> ConversationRecord | None:
        with suppress(NotFound):
            return await self._conversations.conversation(self._caller, self._thread_id)
        return None

    async def of(self, plan: Plan) -> list[Accepted]:
        """The plan's turns and the missed ones before the last of them, oldest first."""
        new = plan.accepted
        if new and not (plan.others or new.repeated or new.unseen_replies or new.queued_behind):
            return [new]
        records = [await self._conversations.turn(self._caller, key) for key in {*plan.own, *plan.others}]
        conversation = await self.conversation()
        if is_held := bool(conversation and conversation.held_by):  # No queued turn begins meanwhile.
            records = [each for each in records if not each.is_queued]
        if not records:
            return []
        last = max(records, key=lambda each: each.number)
        missed = [each for each in await self._missed_before(last) if each.ending or not is_held]
        # An edit or a regeneration leaves turns behind, though only once its own turn begins.
        kept = last.input.keep_through if isinstance(last.input, UserMessage) else None
        before = {
            each.number: Accepted.earlier(each)
            for each in (*records, *missed)
            if each is not last and not each.branched_off and (kept is None or each.number <= kept)
        }
        final = new if new and new.turn_id == last.id else Accepted.earlier(last)
        if missed or before:  # Otherwise the reply itself opens with what was missed.
            final = replace(final, unseen_replies=False, queued_behind=False)
        return [*(before[number] for number in sorted(before)), final]

    async def after(self, shown: TurnRecord, conversation: ConversationRecord) -> list[Accepted]:
        """The next turn, unless it is another run's message. A wait may have closed, or an agent gone on."""
        if conversation.turn_count > shown.number and not conversation.held_by:
            later = await self._conversations.turns(conversation.id, shown.number, steering.MAX_MESSAGES + 1)
            for each in [each for each in later if not each.read_by][:1]:
                record = await self._conversations.turn(self._caller, each.id)
                if not isinstance(record.input, UserMessage):
                    return [Accepted.earlier(record)]
        return []

    async def _missed_before(self, last: TurnRecord) -> list[TurnRecord]:
        if self._last_shown is None:
            return []
        try:
            shown = await self._conversations.turn(self._caller, self._last_shown)
        except NotFound:
            return []
        first = max(shown.number, last.number - MAX_UNASKED_TURNS)
        if shown.conversation_id != last.conversation_id or first >= last.number:
            return []
        found = await self._conversations.turns(last.conversation_id, first - 1, last.number - first)
        return [each for each in found if not each.read_by]
