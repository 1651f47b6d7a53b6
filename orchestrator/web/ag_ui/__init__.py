"""AG-UI, for front ends."""
