"""The audit log, and the budgets that limit what callers spend."""
