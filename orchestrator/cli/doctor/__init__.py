"""`orchestrator doctor`, with one module for each check. None changes anything or contacts what is unused."""
