"""Tool selection: the instructions and tools that the model is shown, for one caller."""
