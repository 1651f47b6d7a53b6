"""How often ranking offers the tool that a request needs, and what a large catalog costs a turn."""
