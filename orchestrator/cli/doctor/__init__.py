"""`orchestrator doctor`: a check to a module. None changes anything, or contacts what is not in use."""
