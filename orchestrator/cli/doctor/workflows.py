"""Checks that a worker polls the task queue of each tool that is a workflow."""

from engines.background import Outage
from orchestrator.catalog.snapshot import Catalog
from orchestrator.cli.doctor.findings import Findings, ok, warning
from orchestrator.runners.temporal import WorkflowTool
from orchestrator.settings.core import CoreSettings


async def check_workflows(core: CoreSettings, catalog: Catalog) -> Findings:
    queues: dict[str, str] = {}
    for tool in catalog.entries.values():
        if isinstance(tool, WorkflowTool) and (refusal := tool.refusal(core)):
            yield warning(f'Tool "{tool.name}" cannot be launched: {refusal}', topic="workflows")
        elif isinstance(tool, WorkflowTool):
            queues.setdefault(tool.temporal.task_queue, tool.name)
    if not (queues and core.uses_temporal):
        return
    from orchestrator.runners.temporal.client import WorkflowClient

    client = WorkflowClient(core.temporal_address, core.temporal_namespace)
    try:
        for queue, name in queues.items():
            if await client.has_worker(queue):
                yield ok(f'A worker polls "{queue}".', topic="workflows")
            else:
                remedy = (
                    f'Start its worker in the namespace "{core.temporal_namespace}", or correct taskQueue.'
                )
                yield warning(f'No worker polls "{queue}", which "{name}" needs.', remedy, "workflows")
    except Outage as outage:
        yield warning(str(outage), topic="workflows")
