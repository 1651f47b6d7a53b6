"""When and where the steps of the one agent loop run."""
