"""What operators hold callers to: the audit log, and budgets."""
