"""What users' graphs remember: LangGraph's checkpointer and store, in our database.

Only `checkpointer`, `subject_store` and `serializer` import LangGraph. Erasing, pruning and copying do not.
"""

from orchestrator.store.graphs import tables as tables
