"""The optional controller: turns each ToolRun and AgentRun into a Job, and reports how it ended."""
