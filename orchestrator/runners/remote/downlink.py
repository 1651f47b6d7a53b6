"""What we tell pod agents. An answer is stored first, and sent until the agent is there to hear it."""

import math
from collections import deque
from functools import lru_cache
from typing import TYPE_CHECKING

from bridge import protocol
from bridge.continuation import strip_markers
from bridge.protocol import SendResult
from engines import clock
from engines.loop.runs import AgentRequest
from engines.loop.values import Outcome
from orchestrator.runners.remote.tracked import PendingAnswer
from orchestrator.runners.remote.tracker import SETTLE_SECONDS, Tracker

if TYPE_CHECKING:
    from bridge.channel import Channel

_NUMBERS_AT_ONCE = 64
"""The sequence numbers that one write reserves, so that most acknowledgements need none. Gaps do no harm."""
_CACHED_RUNS = 1024


class Downlink:
    def __init__(self, channel: "Channel", tracker: Tracker) -> None:
        self._channel = channel
        self._tracker = tracker
        self._numbers = lru_cache(_CACHED_RUNS)(lambda _: deque[int]())

    async def send(self, run_id: str, body: protocol.Down) -> SendResult:
        """Send a message, in one attempt."""
        return await self._channel.send(run_id, await self._encode(run_id, body))

    async def acknowledge(self, run_id: str, seq: int) -> None:
        self._channel.publish(run_id, await self._encode(run_id, protocol.ReplyAck(ackSeq=seq)))

    async def refuse(self, run_id: str, call_id: str, why: str) -> None:
        await self.send(run_id, protocol.ToolResult(callId=call_id, ok=False, error=why))

    async def answer(self, request: AgentRequest, outcome: Outcome) -> Outcome | None:
        """Store and send an answer, repeatably. Return how the run must end if it can never be sent."""
        run_id, is_prompt = request.run_id, request.kind == "question"
        if is_prompt and not outcome.ok:
            return outcome
        data = await self._encode(run_id, _answer_message(request, outcome))
        if len(data) > (limit := self._channel.max_payload):
            sizes = f"{len(data):,} bytes, where NATS carries {limit:,}"
            if is_prompt:
                return Outcome(
                    f"The answer is too large for the agent: {sizes}. It was stopped.", "too_large"
                )
            refusal = Outcome(f"The tool ran, but its result is too large: {sizes}.", "too_large")
            data = await self._encode(run_id, _answer_message(request, refusal))
        answer = PendingAnswer(run_id, request.seq, is_prompt, data)
        await self._tracker.update(run_id, excused_at=clock.now())
        await self._tracker.add_answer(answer)
        await self._deliver(answer)
        return None

    async def deliver_again(self, answer: PendingAnswer) -> None:
        # An attempt from before an outage can arrive as that ends.
        if clock.now() >= (self._channel.listening_since or math.inf) + SETTLE_SECONDS:
            await self._deliver(answer)

    async def _deliver(self, answer: PendingAnswer) -> None:
        if self._channel.listening_since is None or not (claim := await self._tracker.claim(answer)):
            return
        if answer.is_prompt:
            # An earlier attempt may have arrived, and an agent takes any prompt for its open question.
            if not await self._channel.caught_up(answer.run_id):
                await self._tracker.unclaim(answer, claim)
                return
            tracked = await self._tracker.get(answer.run_id)
            if tracked is None or tracked.asked_seq > answer.seq:
                await self._tracker.mark_delivered(answer)
                return
            if clock.now() >= claim:
                # This process was frozen, and another may have sent it since.
                return
        result = await self._channel.send(answer.run_id, answer.data)
        if result is SendResult.HEARD:
            await self._tracker.mark_delivered(answer)
        else:
            await self._tracker.unclaim(answer, claim, SETTLE_SECONDS if result is SendResult.UNKNOWN else 0)

    async def _encode(self, run_id: str, body: protocol.Down) -> bytes:
        if not (numbers := self._numbers(run_id)):
            numbers.extend(await self._tracker.reserve_numbers(run_id, _NUMBERS_AT_ONCE))
        return protocol.encode(run_id, numbers.popleft(), body)


def _answer_message(request: AgentRequest, outcome: Outcome) -> protocol.Down:
    if request.kind == "question":
        return protocol.Prompt(message=strip_markers(outcome.text))
    if outcome.ok:
        return protocol.ToolResult(callId=request.call_id, ok=True, result=outcome.text)
    return protocol.ToolResult(callId=request.call_id, ok=False, error=f"{outcome.code}: {outcome.text}")
