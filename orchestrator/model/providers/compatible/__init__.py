"""Any server that speaks chat completions, through a client of our own."""
