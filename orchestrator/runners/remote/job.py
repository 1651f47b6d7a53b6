"""The Job runner: a tool that is an image, and reports its outcome as events."""

import shlex

from orchestrator.catalog.entries import Tool
from orchestrator.runners.remote import RemoteRunner


class JobTool(Tool, RemoteRunner):
    selected_by = ("image",)
    launcher = "job"
    takes_instance_key = True

    @property
    def program(self) -> str:
        return shlex.join([self.image or "", *self.args])
