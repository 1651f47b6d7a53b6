"""Saves the drafts that the catalog's own loader accepts, each in a new file."""

import os
import re
from contextlib import suppress
from pathlib import Path

import yaml

from engines.loop.values import Json
from orchestrator.catalog import rules
from orchestrator.catalog.documents import Document
from orchestrator.catalog.manifests import GROUPS, VERSION, read_manifest
from orchestrator.cli.importing.plan import Draft, Plan, free_path
from orchestrator.errors import OrchestratorError
from orchestrator.runners.table import RUNNERS


def write(plan: Plan, roles: list[str]) -> dict[Path, Draft]:
    """The files that were written. A draft that was not is added to the plan's `left_out`."""
    folder, written = plan.folder, {}
    missing = [each for each in (folder, *folder.parents) if not os.path.lexists(each)]
    try:
        # First, since a path that starts with `..` leads nowhere from a folder that does not exist.
        folder.mkdir(parents=True, exist_ok=True)
        accepted = _accepted(plan, roles)
        for path, attached in plan.attached.items() if accepted else ():
            path.parent.mkdir(parents=True, exist_ok=True)
            _create(path, attached)
        for draft, body in accepted:
            path = free_path(folder, draft.name, ".yaml")
            text = yaml.dump(body, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
            _create(path, text.encode())
            written[path] = draft
    except OSError as error:
        raise OrchestratorError(
            f"Cannot write to {folder}: {error.strerror}. Name another folder with --into."
        ) from None
    finally:
        for each in missing:
            with suppress(OSError):
                each.rmdir()
    return written


def _accepted(plan: Plan, roles: list[str]) -> list[tuple[Draft, Json]]:
    """The drafts are not loaded, since that runs code whose packages may not be installed yet."""
    taken = {name for body in plan.existing for name in _names_in(body)}
    accepted = []
    for draft in plan.drafts:
        body = {
            "apiVersion": f"{GROUPS[0]}/{VERSION}",
            "kind": draft.kind,
            "metadata": {"name": draft.name},
            "spec": {**draft.spec, "allowedRoles": roles},
        }
        if draft.name in taken:
            mistakes = [f"{plan.folder} already has this name. To import it anew, remove or rename that one."]
        else:
            manifest = read_manifest(Document(body, "", plan.folder.absolute()), RUNNERS, GROUPS)
            mistakes = [problem.message for problem in manifest.problems]
            mistakes += rules.validate(manifest.value) if manifest.value else ()
        if mistakes:
            plan.left_out.append(f'"{draft.name}": {" ".join(mistakes)}')
        else:
            accepted.append((draft, body))
    return accepted


def _names_in(body: object) -> list[str]:
    match body:
        case {"kind": "List", "items": list(items)}:
            return [name for item in items for name in _names_in(item)]
        case {"kind": "Model" | "IntegrationRoute" | "Schedule"}:  # Each has names of its own.
            return []
        case {"kind": _, "metadata": {"name": name}}:
            return [str(name)]
    return []


def _create(path: Path, content: bytes) -> None:
    mode = 0o600 if path.suffix == ".env" else 0o666
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content)


class _Dumper(yaml.SafeDumper):
    def represent_list(self, data: list[object]) -> yaml.SequenceNode:  # type: ignore[override]
        words = all(isinstance(item, str) for item in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=words)


_Dumper.add_representer(list, _Dumper.represent_list)
# The catalog reads `1e3` and `-.5` as numbers, and PyYAML would not know to quote them.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-.\d][-+.\deE]*\d$"), "-.0123456789")
