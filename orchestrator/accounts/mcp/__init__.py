"""Accounts at MCP servers that want OAuth. Each such server is one more provider for the usual linking.

A server's tools are listed with each user's own token, and shown to that user alone. Only `steps` and
`clients` import the SDK.
"""
