"""The settings that the loop goes by."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Limits:
    max_steps: int = 16
    sibling_steps: int = 0
    """The further model calls of a turn in which one round has several sub-agents."""
    parallel_agents: int = 8
    model_attempts: int = 5
    model_timeout: float = 120
    model_backoff: float = 1
    context_messages: int = 80
    context_chars: int = 200_000
    wait_timeout: float = 7 * 86400
    wakeups: bool = True
    context_file_bytes: int = 16 * 1024 * 1024
    files_url: str = ""
    """Where a file's owner downloads it, less the file's id."""
    time_zone: str = "UTC"
    max_schedules: int = 20
    schedule_interval: float = 60
    ask_for_person: bool = False
