"""Says which of a graph's saves can wait for the next commit. No node starts while a node's result waits.

What is saved before the first node can be made again from the input, so it waits for that node's result.
The result of a step's only node waits for the step's checkpoint, which follows at once. The checkpoint after
which no node is due waits for the run's outcome. If either is slow to come, the launch stores what waits.
"""

from collections.abc import Mapping, Sequence

from langgraph.checkpoint.base import Checkpoint, CheckpointMetadata
from langgraph.constants import START, TASKS

_RETURN = "__return__"
"""The channel of a `@task`'s result. Its node goes on afterwards."""


class Pacing:
    """It is asked only about the outermost graph. A subgraph's saves never wait."""

    def __init__(self) -> None:
        self.triggers: Mapping[str, Sequence[str]] | None = None
        """The nodes that each channel starts. Until this is known, no node's result waits."""
        self.is_early = False
        """Whether no node has saved anything yet."""
        self._nodes_due: int | None = None

    def holds_checkpoint(self, checkpoint: Checkpoint, metadata: CheckpointMetadata) -> bool:
        self.is_early |= metadata.get("source") == "input"
        self._nodes_due = None
        if self.triggers is not None and (updated := checkpoint.get("updated_channels")) is not None:
            started = {node for channel in updated for node in self.triggers.get(channel, ())}
            self._nodes_due = len(started) + len(checkpoint["channel_values"].get(TASKS, ()))
        return self.is_early or self._nodes_due == 0

    def holds_writes(self, task_path: str, channels: Sequence[str], has_ended: bool) -> bool:
        self.is_early &= has_ended and is_start(task_path)
        return self.is_early or (has_ended and self._nodes_due == 1 and _RETURN not in channels)


def is_start(task_path: str) -> bool:
    return task_path.endswith(f", {START}")
