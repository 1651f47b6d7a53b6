"""Counts and logs the messages that we drop."""

import logging
from functools import lru_cache

from prometheus_client import CollectorRegistry, Counter

log = logging.getLogger(__name__)


class DroppedMessages:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._counter = Counter(
            "orchestrator_bridge_bad_messages",
            "Messages from pod agents and tool Jobs that were dropped.",
            ["reason"],
            registry=registry,
        )
        # A run that repeats a fault is counted every time, and logged once.
        self._log_once = lru_cache(1024)(self._log)

    def note(self, run_id: str, reason: str, detail: str) -> None:
        self._counter.labels(reason).inc()
        self._log_once(run_id[:64], reason, detail)

    @staticmethod
    def _log(run_id: str, reason: str, detail: str) -> None:
        # Re-offers are part of the protocol.
        level = logging.INFO if reason == "duplicate" else logging.WARNING
        log.log(level, "Dropped a message from run %r (%s): %s.", run_id, reason, detail)
