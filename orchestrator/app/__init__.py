"""The wiring: `services` builds a process from its settings, with a module here for each area."""
