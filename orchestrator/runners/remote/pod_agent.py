"""The pod agent runner: an image or a local command that speaks the agent protocol over NATS."""

from collections.abc import Iterator

from orchestrator.catalog.entries import Agent, Scalar
from orchestrator.catalog.problems import refused_from_cluster
from orchestrator.catalog.programs import validate_command
from orchestrator.runners.remote import RemoteRunner
from orchestrator.settings.core import CoreSettings


class PodAgent(Agent, RemoteRunner):
    selected_by = ("image", "command")
    launcher = "agent"
    takes_instance_key = True
    command: tuple[Scalar, ...] = ()

    def validate_spec(self) -> Iterator[str]:
        if self.image and self.command:
            yield "It has both image and command. Keep one."
        if self.model_ref:
            yield "modelRef has no effect on a pod agent, which calls its own model. Remove it."
        if self.command and self.folder:
            yield from validate_command(self.command, self.folder, self.env)
        elif self.command:
            yield refused_from_cluster("command")

    def missing_settings(self, core: CoreSettings) -> Iterator[tuple[str, str]]:
        yield from super().missing_settings(core)
        if not core.agent_nats_url:
            yield "Pod agents", "AGENT_NATS_URL"
