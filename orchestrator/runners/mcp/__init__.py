"""MCP servers as a source of catalog tools. Only `connection` and `transports` import the SDK."""
