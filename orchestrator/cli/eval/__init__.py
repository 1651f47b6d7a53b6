"""`orchestrator eval`: cases in YAML, run against the configured model. See docs/testing.md."""
