"""How often the local model of `make run` serves the example rightly. See docs/first-run.md."""
