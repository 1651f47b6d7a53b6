"""Real servers, a scripted model and a stack of real processes. See docs/development.md."""
