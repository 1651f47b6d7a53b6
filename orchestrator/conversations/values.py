"""The plain values that the services of this package give. Routes and pages import them from here."""

from orchestrator.store.histories import Outline, TurnHistory
from orchestrator.store.intake import Accepted
from orchestrator.store.records import ConversationRecord, TurnRecord
from orchestrator.store.responses import StoredResponse
from orchestrator.store.sagas import Saga
from orchestrator.store.waits import StoredWait

__all__ = [
    "Accepted",
    "ConversationRecord",
    "Outline",
    "Saga",
    "StoredResponse",
    "StoredWait",
    "TurnHistory",
    "TurnRecord",
]
