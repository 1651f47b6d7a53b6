"""The test catalog: builders for manifests, and the ledger that the test tools keep."""

import contextlib
import json
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

import psutil
import yaml


def manifest(kind: str, name: str, /, **spec) -> dict:
    """A `None` leaves its field out."""
    return {
        "apiVersion": "core.controller-agent.dev/v1alpha1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": {field: value for field, value in spec.items() if value is not None},
    }


def tool(name: str, /, **spec) -> dict:
    return manifest("Tool", name, **{"description": f"Runs {name}.", "allowedRoles": ["customer"], **spec})


def agent(name: str, /, **spec) -> dict:
    return manifest("Agent", name, **{"description": f"Asks {name}.", "allowedRoles": ["customer"], **spec})


def skill(name: str, /, **spec) -> dict:
    return manifest("Skill", name, **{"description": f"Explains {name}.", "markdown": "Be exact.", **spec})


def count_tool(name: str, /, **spec) -> dict:
    """A command that does what `count` does, under another name and with any other fields."""
    properties = {"label": {"type": "string"}, "seconds": {"type": "number"}}
    defaults = {
        "command": [sys.executable, "-IS", "ledger_tools.py", name],
        "parameters": {"type": "object", "properties": properties},
    }
    return tool(name, **{**defaults, **spec})


class Catalog:
    def __init__(self, folder: Path, manifests: Iterable[dict] = ()):
        self.folder = folder
        self.ledger = folder.parent / "ledger.jsonl"
        folder.mkdir(parents=True)
        self.ledger.touch()
        shutil.copy(Path(__file__).with_name("ledger_tools.py"), folder)
        in_python = count_tool("count-python", command=None, python="ledger_tools:count")
        self.write("standard", count_tool("count"), count_tool("sleep"), in_python)
        if manifests := list(manifests):
            self.write("extra", *manifests)

    def write(self, name: str, *manifests: dict) -> Path:
        """Writes or replaces `<name>.yaml`, whole, so that a reload never sees half of it."""
        draft = self.folder.parent / f"{name}.draft"
        # Through JSON, so that a value used twice does not become a YAML alias.
        draft.write_text(yaml.safe_dump_all(json.loads(json.dumps(manifests)), sort_keys=False))
        return draft.replace(self.folder / f"{name}.yaml")

    def remove_added(self) -> None:
        for path in self.folder.glob("added-*.yaml"):
            path.unlink()

    def runs(self, label: str | None = None, tool: str | None = None) -> list[dict]:
        runs = map(json.loads, self.ledger.read_text().split("\n")[:-1])
        return [r for r in runs if label in (None, r["arguments"].get("label")) and tool in (None, r["tool"])]

    def end_runs(self) -> None:
        """Kills the test tools that are still waiting: they are detached, so they outlive the service."""
        for run in self.runs():
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(run["pid"])
                if process.cwd() == str(self.folder.resolve()):  # else the pid is someone else's by now
                    process.kill()
