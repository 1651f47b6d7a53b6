"""The `python` runner: a function or LangChain tool, called in this process."""
