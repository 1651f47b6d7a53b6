"""The chaos run behind `make soak`. docs/soak.md has the method."""
