"""The services through which routes and pages use conversations, and the loops that keep those moving."""
