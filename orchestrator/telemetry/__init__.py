"""Logs, metrics and traces. They hold ids, names from the catalog and route templates, never a raw path."""
