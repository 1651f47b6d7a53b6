"""Runs recorded turns in a sandbox: the real loop, gate and model, and the recorded results."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from engines.loop import files
from engines.loop.gate import ApprovalNeeded, Effect, GateDecision, GateRequest, Permit, Refusal
from engines.loop.inputs import UserMessage
from engines.loop.submissions import RequestInfo, Submission
from engines.loop.tasks import TOP
from engines.loop.values import Json, Message, Outcome, Prompt, Reply
from engines.ports import Gate, Listener, Model, ignore
from orchestrator.cli.replay.comparing import Difference, spelt
from orchestrator.cli.replay.playback import Playback
from orchestrator.cli.replay.recorded import RecordedCall, RecordedTurn, arguments_of
from orchestrator.conversations.attachments import file_id_in
from orchestrator.errors import SetupError
from orchestrator.testing.recording import Recording
from orchestrator.testing.sandbox import OUTAGES, Sandbox
from orchestrator.testing.script import is_summary
from orchestrator.testing.values import Turn

NOT_RECORDED = Outcome("This call has no recorded result.", "not_recorded")
_FORBIDDEN = ("Error (not_allowed)", "Error (out_of_scope)")


class Player(Recording):
    """The sandbox's overrides. Every call is answered at the gate, so that nothing is ever launched."""

    playback: Playback

    def __init__(self, ignored: Collection[str]) -> None:
        super().__init__(real_model=True)
        self._ignored = ignored
        self.tokens = 0
        self.cost: float | None = None
        # With a stub, a tool's accounts count as linked.
        self.stubs.add("*", NOT_RECORDED)

    def model(self, real: Model) -> Model:
        return _ComparedModel(real, self)

    def gate(self, real: Gate) -> Gate:
        return _AnsweringGate(real, self)

    async def play(self, box: Sandbox, turn: RecordedTurn) -> Playback:
        """Replay a turn in a conversation of its own, which starts from the recorded history."""
        playback = self.playback = Playback(turn, box.services.catalog.current, self._ignored)
        session = f"turn-{turn.number}"

        async def submit(message: UserMessage, **results: str) -> Turn:
            info = RequestInfo(has_record=True)
            ended = await box.submit(
                Submission(turn.caller, session, message, info, sees_every_turn=True, tool_results=results)
            )
            self.tokens += ended.tokens
            self.cost = self.cost if ended.cost is None else (self.cost or 0) + ended.cost
            return ended

        # A provider's signed state is good only for the very prompt that it came from.
        history = tuple(replace(each, state=None) if each.state else each for each in turn.history)
        history = tuple(map(_without_stored_files, history))
        ended = await submit(UserMessage(None, turn.setup, history, agent=turn.agent, route=turn.route))
        # Only a question or a call to the client's own tool can wait. Each uses up a recorded call.
        while not (ended.error or playback.is_over) and (waits := await box.open_waits()):
            waits = [each for each in waits if each.kind == "client_tool"] or waits[:1]
            found = [playback.recorded_for(each.call.name, each.call.arguments) for each in waits]
            texts = [each.result if each else str(NOT_RECORDED) for each in found]
            if waits[0].kind == "client_tool":
                results = {each.id: text for each, text in zip(waits, texts, strict=True)}
                ended = await submit(UserMessage(None, turn.setup), **results)
            else:
                ended = await submit(UserMessage(f"{waits[0].id}: {texts[0]}", turn.setup))
        if ended.error and ended.error.startswith(OUTAGES):
            raise SetupError(f"Turn {turn.number} could not be replayed. {ended.error}")
        if ended.error and not (playback.diverged or turn.failed_with(ended.error.partition(":")[0])):
            playback.diverge(Difference("The turn now fails.", turn.reply, ended.error))
        playback.finish()
        # With it go its waits and wake-ups, which would disturb the next.
        conversations = box.services.conversations
        await conversations.erase((await conversations.conversation(turn.caller, session)).id)
        return playback


def _without_stored_files(message: Message) -> Message:
    """The message with only the name of each file that it refers to, since the sandbox has none of them."""

    def named(part: Json) -> Json:
        if (key := file_id_in(part)) is None:
            return part
        file = files.ref_in(part)
        return {"type": "text", "text": (files.label(file) if file else f"[File {key}]") + files.NOT_SHOWN}

    if message.files:
        return replace(message, content=files.with_labels(message), files=())
    return (
        message
        if isinstance(message.content, str)
        else replace(message, content=[*map(named, message.content)])
    )


@dataclass(frozen=True)
class _ComparedModel:
    real: Model
    player: Player

    async def reply(self, prompt: Prompt, on_text: Listener, on_reasoning: Listener = ignore) -> Reply:
        playback = self.player.playback
        playback.is_over |= playback.is_past_the_end(prompt.frame)
        if playback.is_over:
            return Reply()
        prompt = replace(prompt, messages=playback.with_recorded_times(prompt.messages))
        reply = await self.real.reply(prompt, on_text, on_reasoning)
        if is_summary(prompt):
            return reply
        playback.model_calls += 1
        if reply.calls:
            playback.on_calls(prompt.frame, prompt.agent, reply.calls)
        elif not reply.fault:
            playback.on_answer(prompt.frame, prompt.agent, reply.text, is_last=prompt.frame == TOP)
        return replace(reply, calls=()) if playback.diverged else reply


@dataclass(frozen=True)
class _AnsweringGate:
    real: Gate
    player: Player

    async def check(self, gate_request: GateRequest) -> GateDecision:
        playback, call = self.player.playback, gate_request.call
        if (recorded := playback.recorded_for(call.name, arguments_of(call))) is None:
            return Refusal(NOT_RECORDED)
        decision = await self.real.check(gate_request)
        if needs_approval := isinstance(decision, ApprovalNeeded):
            decision = await self.real.check(replace(gate_request, approved=decision.digest))
        if difference := _gate_difference(recorded, decision, needs_approval):
            playback.differences.append(difference)
        if isinstance(decision, Permit) and decision.effect is Effect.LOAD_SKILL:
            return decision
        if (
            isinstance(decision, Permit)
            and decision.effect is Effect.ENTER_AGENT
            and recorded.inner is not None
        ):
            playback.expect(gate_request.run_id, recorded.inner)
            return decision
        # A refusal is how the gate settles a call with no run. The model reads only its text.
        return Refusal(Outcome(recorded.result))


def _gate_difference(
    recorded: RecordedCall, decision: GateDecision, needs_approval: bool
) -> Difference | None:
    name, call = recorded.call.name, spelt(recorded.call)
    if isinstance(decision, Refusal):
        if recorded.result.startswith(f"Error ({decision.outcome.code})"):
            return None
        return Difference(f"The gate now refuses {name}.", call, str(decision.outcome))
    if recorded.result.startswith(_FORBIDDEN):
        return Difference(f"The gate no longer refuses {name}.", recorded.result, call)
    if recorded.needed_approval not in (None, needs_approval):
        return Difference(f"{name} {'now needs' if needs_approval else 'no longer needs'} an approval.", call)
    return None
