"""Acts on a run's input: answers and cancels its interrupts, and submits its message or its tools' results.

Each of these can be repeated, so a run that is sent again finds the same turns.
"""

from dataclasses import dataclass, field, replace

from ag_ui import core

from engines.loop.inputs import UserMessage
from engines.loop.submissions import Submission
from engines.loop.tasks import RequestOptions
from engines.loop.values import Caller, Message
from engines.loop.waits import Wait, WaitKind
from orchestrator.conversations.answers import Answer
from orchestrator.conversations.values import Accepted, StoredWait
from orchestrator.errors import NotFound, RequestError
from orchestrator.web.ag_ui.history import History
from orchestrator.web.ag_ui.interrupts import answer_of, closes_elsewhere
from orchestrator.web.context import ApiContext

Resumed = list[tuple[StoredWait, core.ResumeEntry]]


@dataclass(slots=True)
class Plan:
    """The turns that a run is to show, by id."""

    own: list[str] = field(default_factory=list)
    """Those that it asked for, whose failure is the run's."""
    others: list[str] = field(default_factory=list)
    accepted: Accepted | None = None
    """The turn of its submission."""
    awaited: list[str] = field(default_factory=list)
    """The waits to wait for, when there is nothing else to do."""
    named: list[StoredWait] = field(default_factory=list)
    """The waits that its `resume` names, as they were."""

    @property
    def were_open(self) -> list[Wait]:
        return [stored.wait for stored in self.named if _is_open(stored)]


@dataclass(frozen=True)
class Intake:
    api: ApiContext
    caller: Caller
    thread_id: str
    resume: list[core.ResumeEntry]

    async def take(self, history: History, submission: Submission) -> Plan:
        resumed = await self._resumed()
        is_new = await self._has_news(history, resumed)
        plan = await self._close(resumed, submission.message.setup, is_last=not is_new)
        conversations = self.api.conversations
        if is_new:
            plan.accepted = await conversations.submit(submission, following=True)
        else:
            # A run that resumes may have the `runId` of the run that was interrupted, and is no repeat of it.
            request = replace(submission.request, request_key=None) if self.resume else submission.request
            plan.accepted = await conversations.repeated(replace(submission, request=request))
        if plan.accepted:
            plan.own, plan.others = [plan.accepted.turn_id], plan.own + plan.others
        if plan.own or plan.others:
            return plan
        if left := plan.were_open:
            plan.awaited = [wait.id for wait in left if closes_elsewhere(wait, self.caller)]
            if not plan.awaited:
                raise RequestError(f"resume: {left[0].id} awaits your answer. Send it as the `payload`.")
        elif not self.resume:
            plan.own = await self._latest()
        return plan

    async def closed_meanwhile(self) -> Plan:
        """The plan of a run that has waited."""
        return await self._close(await self._resumed())

    async def _latest(self) -> list[str]:
        """The thread's latest turn, for a run that brings nothing, and so asks how the thread stands."""
        try:
            conversation = await self.api.conversations.conversation(self.caller, self.thread_id)
        except NotFound:
            raise RequestError("messages: a new thread begins with a message from the user.") from None
        latest = await self.api.conversations.turns(conversation.id, conversation.turn_count - 1, 1)
        return [each.id for each in latest]

    async def _resumed(self) -> Resumed:
        if len({entry.interrupt_id for entry in self.resume}) < len(self.resume):
            raise RequestError("resume: an interrupt is answered more than once.")
        found = []
        for entry in self.resume:
            try:
                stored = await self.api.sagas.wait(self.caller, entry.interrupt_id, self.thread_id)
                found.append((stored, entry))
            except NotFound:
                # The client cannot go on until it has cancelled it, even if its conversation was erased.
                if entry.status != "cancelled":
                    raise
        return found

    async def _has_news(self, history: History, resumed: Resumed) -> bool:
        """Whether the history has a new message, or the result of a call that waits for it."""
        if history.message:
            return not await self._is_what_waits(history, history.message, resumed)
        if history.ends_with_own_result and not self.resume:
            return True
        if not (results := history.results):
            return False
        conversation = await self.api.conversations.conversation(self.caller, self.thread_id)
        return any(wait.id in results for wait in conversation.waits)

    async def _is_what_waits(self, history: History, message: Message, resumed: Resumed) -> bool:
        """Whether a client that keeps none of our replies has sent the same message with its answer."""
        if not resumed or history.shows(stored := resumed[-1][0]):
            return False
        began = (await self.api.conversations.turn(self.caller, stored.saga_id)).input
        return isinstance(began, UserMessage) and Message("user", began.content or "").text == message.text

    async def _close(
        self, resumed: Resumed, setup: RequestOptions | None = None, is_last: bool = True
    ) -> Plan:
        """Take the answers, and then the cancels. If an answer is refused, nothing is taken."""
        plan, sagas = Plan(named=[stored for stored, _ in resumed]), self.api.sagas
        answers, cancelled = dict[str, Answer](), dict[str, None]()
        for stored, entry in resumed:
            wait = stored.wait
            if entry.status == "resolved" and entry.payload is not None:
                answers[wait.id] = answer_of(wait, entry.payload)
            elif stored.resumed_by:
                (plan.own if entry.status == "resolved" else plan.others).append(stored.resumed_by)
            elif entry.status == "cancelled" and _is_open(stored):
                if wait.kind is WaitKind.APPROVAL and wait.may_decide(self.caller):
                    answers[wait.id] = Answer(approve=False)
                else:
                    cancelled[stored.saga_id] = None
        for stored in plan.named:
            if stored.saga_id in cancelled:
                answers.pop(stored.wait.id, None)
        # The turns begin once the run listens, unless something is left to do that could fail before that.
        following = is_last and not cancelled
        turns = await sagas.answer(self.caller, answers, self.thread_id, setup, following=following)
        plan.own += [each.turn_id for each in turns]
        for saga_id in cancelled:
            await sagas.cancel(self.caller, await sagas.get(self.caller, saga_id))
            plan.own.append((await sagas.get(self.caller, saga_id)).turns[-1].id)
        return plan


def _is_open(stored: StoredWait) -> bool:
    return stored.status == "open"
