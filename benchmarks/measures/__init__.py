"""Each measure takes the field and adds to the results."""
