"""The `temporal` runner: a tool that is a workflow, run by the user's own worker."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import StringConstraints
from pydantic.alias_generators import to_camel

from engines.ports import Launcher
from orchestrator.catalog.entries import StrictModel, Tool
from orchestrator.catalog.problems import BrokenEntry
from orchestrator.errors import SetupError
from orchestrator.runners.contract import Runner, RunnerContext
from orchestrator.settings.core import CoreSettings

if TYPE_CHECKING:
    from orchestrator.catalog.sources import Sources

TIMEOUT_SECONDS = 30 * 86400
MAX_NAME_CHARS = 255
_SYSTEM_PREFIXES = ("temporal-sys-", "/_sys/")
_OUR_WORKFLOW = "conversation"

Name = Annotated[str, StringConstraints(pattern=r"\S", max_length=MAX_NAME_CHARS)]


class Target(StrictModel):
    workflow: Name
    task_queue: Name


class WorkflowTool(Tool, Runner):
    selected_by = ("temporal",)
    launcher = "temporal"
    from_cluster = True
    in_process = False
    standalone = True
    temporal: Target

    def validate_spec(self) -> Iterator[str]:
        for field in ("identity_providers", "secret_env"):
            if getattr(self, field):
                yield (
                    f"{to_camel(field)} cannot be used with temporal, since a credential would stay in the "
                    "workflow's history. Remove it, and give the worker credentials of its own."
                )
        for field in ("args", "env", "resources", "service_account_name"):
            if getattr(self, field):
                yield f"{to_camel(field)} has no effect on a workflow. Remove it, and set up the worker."
        if self.temporal.task_queue.startswith(_SYSTEM_PREFIXES):
            yield "temporal.taskQueue is one of Temporal's own. Name the task queue of your worker."
        # On whichever task queue, since another installation may share the namespace.
        if self.folder is None and self.temporal.workflow == _OUR_WORKFLOW:
            yield f'temporal.workflow is "{_OUR_WORKFLOW}", which is this service\'s own. Name another.'

    def resolve(self, sources: "Sources") -> Self:
        with suppress(SetupError):  # Whoever needs the settings reports them.
            core = CoreSettings.load()
            if refusal := self.refusal(core):
                raise BrokenEntry(refusal)
            if not core.uses_temporal:
                sources.notice(
                    f"TEMPORAL_ADDRESS is not set, so its workflow is started at {core.temporal_address}. "
                    "Set it to the host and port of your Temporal server."
                )
        return self

    def missing_settings(self, core: CoreSettings) -> Iterator[tuple[str, str]]:
        # One from a folder has had a notice.
        if self.folder is None and not core.uses_temporal:
            yield "Workflows", "TEMPORAL_ADDRESS"

    def refusal(self, core: CoreSettings) -> str | None:
        """Why a service with these settings may not start the workflow, if it may not."""
        if self.temporal.task_queue == core.task_queue:
            return "temporal.taskQueue is this service's own TASK_QUEUE. Name the task queue of your worker."
        return None

    @property
    def program(self) -> str:
        return f"the workflow {self.temporal.workflow}, on the task queue {self.temporal.task_queue}"

    @property
    def seconds(self) -> int:
        return self.timeout_seconds or TIMEOUT_SECONDS

    @classmethod
    def build_launcher(cls, context: RunnerContext) -> Launcher:
        from orchestrator.runners.temporal.launcher import build

        return build(context)
