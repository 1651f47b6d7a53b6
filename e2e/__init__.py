"""Tests that see only what a user sees, against real processes."""
