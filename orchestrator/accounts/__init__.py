"""Linked accounts: the pre-flight, linking, the credential store, and delivery to runs."""
