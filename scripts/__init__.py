"""Commands for a checkout: `make run`, `make demo`, and the servers that they and the tests need."""
