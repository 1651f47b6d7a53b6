"""Linked accounts: the gate's check, linking, the credential store, and the secrets of runs."""
