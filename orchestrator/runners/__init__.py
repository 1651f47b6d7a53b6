"""Starts what the gate permitted, and finds it again after a restart."""
