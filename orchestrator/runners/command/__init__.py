"""The `command` runner: a program, started as a detached process."""
