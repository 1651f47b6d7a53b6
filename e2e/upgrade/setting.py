"""The catalog and settings under which a release is recorded, and later opened."""

from pathlib import Path

from e2e.harness.catalog import agent, count_tool, tool

SAVED = Path(__file__).with_name("saved")
"""A folder for each release."""
TOKEN = "ghp-of-the-saved-database"
FIFTY_YEARS = 50 * 365 * 86400

ENV = {
    "AGENT_SESSION_TTL_SECONDS": FIFTY_YEARS,
    "AGENT_WAIT_TIMEOUT_SECONDS": FIFTY_YEARS,
    "AGENT_AUDIT_RETENTION_SECONDS": FIFTY_YEARS,
    "AGENT_TURNS_PER_RUN": 4,
    "IDENTITY_LINK_ENCRYPTION_KEY": "5a" * 32,
}
# An approval covers its tool's command, so none of these may hold a path.
_IN_PROCESS = {"command": None, "python": "ledger_tools:count"}
MANIFESTS = [
    count_tool("refund", approval="always", approverRoles=["manager"], **_IN_PROCESS),
    count_tool("reserve", compensatedBy="release", **_IN_PROCESS),
    count_tool("release", allowedRoles=[], **_IN_PROCESS),
    count_tool("upsert", idempotent=True, **_IN_PROCESS),
    tool("token-length", identityProviders=["github"], command=["sh", "-c", 'echo "${#GITHUB_TOKEN}"']),
    agent("clerk", agentPrompt="You are the clerk.", toolRefs=["count"]),
]
