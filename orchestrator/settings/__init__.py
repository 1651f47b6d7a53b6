"""Settings, one group to a module. Each field is named after its environment variable, in lower case."""
