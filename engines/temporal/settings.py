"""The service's settings that this engine reads. docs/settings.md describes them."""

from typing import Protocol


class TemporalSettings(Protocol):
    temporal_address: str
    temporal_namespace: str
    task_queue: str
    agent_engine: str
    agent_embedded_worker: bool
    agent_worker_concurrency: int
    agent_turns_per_run: int
    agent_drain_seconds: float
    agent_merge_steps_seconds: float
    agent_search_attributes: bool
