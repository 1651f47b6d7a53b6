"""`orchestrator import`. A module for each format makes a `Plan`, and `writing` checks and saves it."""
