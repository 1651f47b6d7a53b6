"""Users' graphs, served on both engines."""
