"""The default engine: a `StateGraph` with a node for each kind of step, in one process."""
