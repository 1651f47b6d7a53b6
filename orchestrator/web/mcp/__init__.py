"""The tools and the agent as an MCP server."""
