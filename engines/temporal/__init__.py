"""The engine that scales out: one Temporal workflow for each conversation."""
