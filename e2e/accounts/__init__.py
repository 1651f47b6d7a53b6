"""Linked accounts, and the credentials that they hold."""
