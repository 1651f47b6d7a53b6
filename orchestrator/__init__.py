"""The service: its API, identity, catalog, gate, launchers and store."""
