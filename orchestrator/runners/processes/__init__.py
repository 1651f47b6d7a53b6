"""Local processes, for the runners that start them."""
