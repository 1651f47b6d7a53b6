"""What earlier releases left behind, and the command that records it. See docs/upgrades.md."""
