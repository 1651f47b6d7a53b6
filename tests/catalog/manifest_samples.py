"""Short ways to write manifests in tests."""

import yaml

from orchestrator.catalog.folder import load_folder
from orchestrator.runners.table import RUNNERS

API_VERSION = "core.controller-agent.dev/v1alpha1"


def manifest(kind, name, **spec):
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def tool(name="count", **spec):
    runs = {} if spec.keys() & {"command", "python", "agentRef"} else {"image": "tool:1"}
    return manifest("Tool", name, **{"description": "Counts.", "allowedRoles": ["customer"], **runs, **spec})


def agent(name="helper", **spec):
    usual = {"description": "Helps.", "allowedRoles": ["customer"], "agentPrompt": "Help."}
    return manifest("Agent", name, **usual | spec)


def skill(name="policy", **spec):
    return manifest("Skill", name, **{"description": "Rules.", "markdown": "Be fair."} | spec)


def route(name="inbound", **spec):
    usual = {"match": {"source": "desk", "event": "refund"}, "toolRef": "count", "promptTemplate": "Go."}
    return manifest("IntegrationRoute", name, **usual | spec)


def text_of(*manifests):
    return yaml.safe_dump_all(manifests, sort_keys=False)


def saved(folder, *manifests):
    """Save them as one file, and load the folder."""
    (folder / "catalog.yaml").write_text(text_of(*manifests))
    return load_folder(folder, RUNNERS)
