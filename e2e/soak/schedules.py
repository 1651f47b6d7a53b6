"""The schedules that fire all through a soak: two that users make, and one from a manifest."""

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from e2e.harness.catalog import manifest
from e2e.soak import shop
from e2e.soak.plan import Message, subject_of

EVERY_SECONDS = 5
SETTINGS = {"AGENT_SCHEDULE_MIN_INTERVAL_SECONDS": EVERY_SECONDS}
CRON = f"*/{EVERY_SECONDS} * * * * *"
BY_API = (Message("timer-0", "s0", "scheduled", 0.2), Message("timer-1", "s1", "scheduled", 3.0, 1.2))
"""The second takes longer than its interval, so that its time often comes while it still runs."""
DECLARED = Message("timer-2", "s2", "scheduled", 0.2)


def declared(script: object) -> dict:
    run_as = {"subject": subject_of(DECLARED.session), "roles": ["customer"]}
    request = f"{shop.wording(DECLARED)} {script}"
    return manifest("Schedule", "timer", cron=CRON, request=request, sessionId=DECLARED.session, runAs=run_as)


@dataclass(frozen=True)
class Firings:
    """The turns of one schedule's conversation, up to a moment after the faults."""

    message: Message
    turns: list[dict]
    goes_on: bool
    """Whether it fired again once the faults were over."""

    def as_messages(self) -> dict[str, Message]:
        """Each firing by its turn's id, under the label that the model gives it: that of its second."""
        began = {turn["id"]: datetime.fromisoformat(turn["created_at"]) for turn in self.turns}
        session, label = self.message.session, self.message.label
        return {key: Message(session, f"{label} {at:%H:%M:%S}", "scheduled", 0) for key, at in began.items()}

    def too_many(self) -> list[str]:
        """The firings that share their time with the one before, or came while it ran."""
        return [
            f"{later['id']} fired too soon after {earlier['id']}"
            for earlier, later in pairwise(self.turns)
            if _slot(earlier) == _slot(later) or _at(later, "created_at") < _at(earlier, "finished_at")
        ]


def _slot(turn: dict) -> float:
    return _at(turn, "created_at") // EVERY_SECONDS


def _at(turn: dict, field: str) -> float:
    return datetime.fromisoformat(turn[field]).timestamp() if turn.get(field) else float("inf")
