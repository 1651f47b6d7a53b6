"""The plain values that the services of this package give. Routes and pages import them from here."""

from orchestrator.store.files import StoredFile
from orchestrator.store.histories import Outline, TurnHistory
from orchestrator.store.intake import Accepted
from orchestrator.store.records import ConversationRecord, TurnRecord
from orchestrator.store.responses import StoredResponse
from orchestrator.store.saga_lists import ListPlace, SagaFilter
from orchestrator.store.sagas import Saga, SagaStatus
from orchestrator.store.search.said import reply_in
from orchestrator.store.waits import StoredWait

__all__ = [
    "Accepted",
    "ConversationRecord",
    "ListPlace",
    "Outline",
    "Saga",
    "SagaFilter",
    "SagaStatus",
    "StoredFile",
    "StoredResponse",
    "StoredWait",
    "TurnHistory",
    "TurnRecord",
    "reply_in",
]
