"""What the doors can do with a conversation, and what keeps conversations moving."""
