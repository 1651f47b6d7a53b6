"""The overrides with which the service is built for a test, and what they note as it runs."""

from collections import defaultdict
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass

from engines.loop import values
from engines.loop.arguments import parse_arguments
from engines.loop.gate import ADDRESSED, CallOrigin, GateDecision, GateRequest
from engines.ports import Gate, Listener, Model, SuspendingLauncher, ignore
from orchestrator.app.services import Overrides
from orchestrator.catalog.snapshot import CatalogSource
from orchestrator.gate.gate import Preflight
from orchestrator.model.registry import Caps, Models
from orchestrator.testing.script import Script, ScriptedModels, is_summary, shown
from orchestrator.testing.stubs import StubbedLauncher, StubbedPreflight, Stubs
from orchestrator.testing.values import Call, Prompt


class Recording(Overrides):
    def __init__(self, *, real_model: bool) -> None:
        self.mistakes: list[BaseException] = []
        """What the test's own script or stubs have raised."""
        self.script = None if real_model else Script(self.mistakes.append)
        self.stubs = Stubs(self.mistakes.append)
        self.prompts: list[Prompt] = []
        self.launched: dict[str, str] = {}
        """The runs' names by their ids, in the order of their launches."""
        self.calls: defaultdict[str, list[Call]] = defaultdict(list)
        """The calls, by the turn that first brought them to the gate."""
        self.decided: set[str] = set()
        self.addressed: set[str] = set()
        """The runs of agents that a message was sent to. Nobody called those."""

    def models(self, tools: CatalogSource, caps: Caps) -> AbstractAsyncContextManager[Models]:
        return nullcontext(ScriptedModels(tools, self.script)) if self.script else super().models(tools, caps)

    def model(self, real: Model) -> Model:
        return _WatchedModel(real, self)

    def preflight(self, real: Preflight) -> Preflight:
        return StubbedPreflight(real, self.stubs)

    def gate(self, real: Gate) -> Gate:
        return _WatchedGate(real, self)

    def launcher(self, real: SuspendingLauncher) -> SuspendingLauncher:
        return StubbedLauncher(real, self.stubs, self.launched)


@dataclass(frozen=True)
class _WatchedModel:
    real: Model
    recording: Recording

    async def reply(
        self, prompt: values.Prompt, on_text: Listener, on_reasoning: Listener = ignore
    ) -> values.Reply:
        if not is_summary(prompt):
            self.recording.prompts.append(shown(prompt))
        return await self.real.reply(prompt, on_text, on_reasoning)


@dataclass(frozen=True)
class _WatchedGate:
    real: Gate
    recording: Recording

    async def check(self, gate_request: GateRequest) -> GateDecision:
        if gate_request.origin is CallOrigin.ROUTE and gate_request.call.id == ADDRESSED:
            self.recording.addressed.add(gate_request.run_id)
        elif gate_request.run_id not in self.recording.decided:  # It comes back after each wait.
            self.recording.decided.add(gate_request.run_id)
            arguments = parse_arguments(gate_request.call)
            call = Call(gate_request.call.name, **(arguments if isinstance(arguments, dict) else {}))
            self.recording.calls[gate_request.turn_id].append(call)
        return await self.real.check(gate_request)
