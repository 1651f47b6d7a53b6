"""`orchestrator replay`: a recorded conversation, run again against today's prompt, catalog and model."""
