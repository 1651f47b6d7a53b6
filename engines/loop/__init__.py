"""The agent loop: pure decisions about what happens next. Nothing here does I/O or reads a clock."""
