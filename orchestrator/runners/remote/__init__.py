"""Runs that report back by NATS or HTTP. The `job` and `pod_agent` runners share everything else here."""

from collections.abc import Iterator

from engines.ports import Launcher
from orchestrator.catalog.entries import Text
from orchestrator.runners.contract import Runner, RunnerContext
from orchestrator.settings.core import CoreSettings


class RemoteRunner(Runner):
    from_cluster = True
    in_process = False
    image: Text | None = None

    def missing_settings(self, core: CoreSettings) -> Iterator[tuple[str, str]]:
        if self.image and core.agent_launcher != "kubernetes":
            yield "Images", "AGENT_LAUNCHER=kubernetes"

    @classmethod
    def build_launcher(cls, context: RunnerContext) -> Launcher | None:
        return context.remote
