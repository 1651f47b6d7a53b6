"""Checks Temporal, its namespace, and the workers on the task queue."""

from engines.temporal.probe import NoSuchNamespace, Unusable, workers
from orchestrator.cli.doctor.findings import Finding, Findings, Level, fault, note, ok
from orchestrator.settings.core import CoreSettings
from orchestrator.wording import counted

REMEDY = "Check that Temporal is up, TEMPORAL_ADDRESS, and any TEMPORAL_API_KEY or TEMPORAL_TLS setting."
MAX_NAMED = 3


def failure_level(core: CoreSettings) -> Level:
    """The level of a failure of Temporal. Under `langgraph`, turns wait for it only during a handover."""
    return Level.FAULT if core.agent_engine == "temporal" else Level.WARNING


async def check_temporal(core: CoreSettings) -> Findings:
    address, namespace, queue = core.temporal_address, core.temporal_namespace, core.task_queue
    try:
        polling = await workers(address, namespace, queue)
    except NoSuchNamespace:
        remedy = f"Set TEMPORAL_NAMESPACE, or run: temporal operator namespace create -n {namespace}"
        yield Finding(failure_level(core), f'Temporal at {address} has no namespace "{namespace}".', remedy)
        return
    except Unusable as error:
        yield Finding(failure_level(core), f"Cannot use Temporal at {address}: {error}", REMEDY)
        return
    yield ok(f'Temporal at {address} has the namespace "{namespace}".')
    if polling:
        latest = sorted(polling.items(), key=lambda worker: worker[1])[:MAX_NAMED]
        named = ", ".join(f"{name} {age:.0f} s ago" for name, age in latest)
        yield ok(f'{counted(len(polling), "worker")} polled "{queue}": {named}.', topic="workers")
    elif core.agent_engine == "temporal":
        program = "serve" if core.agent_embedded_worker else "worker"
        remedy = f"Start `orchestrator {program}` with the same TASK_QUEUE and TEMPORAL_NAMESPACE."
        yield fault(f'No worker polls "{queue}", so turns wait.', remedy, "workers")
    else:
        remedy = "Before you set AGENT_ENGINE=temporal, start `orchestrator worker` with the same TASK_QUEUE."
        yield note(f'No worker polls "{queue}".', remedy, "workers")
