"""Hears from pod agents and tool Jobs, answers them, and notices when one will never be heard again."""
