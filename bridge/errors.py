"""The error that `orchestrator.tools` and `bridge.sdk` share. It imports nothing, so both stay light."""


class ToolError(Exception):
    """A tool's failure. A `python` tool raises it to give just its message; a pod agent catches it."""
