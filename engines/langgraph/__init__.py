"""The default engine: a checkpointed `StateGraph`, in one process."""
