"""What would change for a team that comes from agent-controller's orchestrator. See docs/migration.md."""
