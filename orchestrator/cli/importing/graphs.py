"""A `langgraph.json`: an Agent for each graph, which names the project's code where it is."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from engines.loop.values import Json
from orchestrator.catalog.servers import MAX_NAME_CHARS
from orchestrator.cli.importing.plan import Draft, NotImportable, Plan, free_path, manifest_names
from orchestrator.errors import OrchestratorError

_READ = ("$schema", "graphs", "dependencies", "source", "env")
_INSTEAD = {
    "auth": "Its handlers do not run. Callers need a token or a login of ours, and a role in allowedRoles.",
    "checkpointer": "Checkpoints are kept in our database, for as long as their conversation.",
    "encryption": "Checkpoints are stored as they are. Encrypt the database.",
    "http": "Your own routes and CORS rules are not served.",
    "store": "The graph gets a store for each user, with no semantic index and no expiry.",
    "ui": "No components are served.",
    "webhooks": "Use the webhooks of POST /invoke.",
}
_URL_SECRETS = re.compile(r"(https?://)[^/]*@|\?[^#\s]*")
_JAVASCRIPT = re.compile(r"\.[cm]?[jt]sx?$")


def add(plan: Plan, config: Json) -> None:
    graphs, dependencies = config["graphs"], config.get("dependencies") or []
    if not graphs or not isinstance(graphs, dict):
        raise OrchestratorError(f'{plan.source}: "graphs" must be like {{"agent": "./graph.py:graph"}}.')
    if not isinstance(dependencies, list) or not all(isinstance(each, str) for each in dependencies):
        raise OrchestratorError(f'{plan.source}: "dependencies" must be a list, such as ["."].')
    project = plan.source.parent.resolve()
    local, packages = _dependencies(plan, project, dependencies or ["."])
    roots = [each for folder in (project, *local) for each in _import_roots(folder)]
    shared: Json = {"pythonPath": list(dict.fromkeys(map(plan.relative, roots)))}
    if env_file := _env_file(plan, project, config.get("env")):
        shared["envFile"] = plan.relative(env_file)
    names = manifest_names(graphs, "graph", underscores=True, longest=MAX_NAME_CHARS)
    for key, graph in graphs.items():
        try:
            plan.drafts.append(_agent(plan, project, key, names[key], graph, shared))
        except NotImportable as error:
            plan.left_out.append(f'"{key}": {error}')
    if config.get("source"):
        # pip would look for the workspace's other members in a registry.
        plan.installs.append(f"uv sync --inexact --active --project {shlex.quote(os.path.relpath(project))}")
    else:
        plan.installs += _installs(local, packages)
    unused = [key for key, value in config.items() if value and key not in _READ]
    plan.notices += [f'"{key}" is not used. {_INSTEAD[key]}' for key in unused if key in _INSTEAD]
    if others := [f'"{key}"' for key in unused if key not in _INSTEAD]:
        plan.notices.append(f"Not used, since graphs run in the service's own Python: {', '.join(others)}.")


def _agent(plan: Plan, project: Path, key: str, name: str, graph: Any, shared: Json) -> Draft:
    details = graph if isinstance(graph, dict) else {"path": graph}
    place, _, attribute = str(details.get("path")).strip().replace("\\", "/").rpartition(":")
    if not (place and attribute):
        raise NotImportable('Its path must be like "./graph.py:graph" or "package.module:graph".')
    if _JAVASCRIPT.search(place):
        raise NotImportable("It is JavaScript, and only Python graphs are served.")
    if "/" in place and not place.endswith(".py"):
        raise NotImportable(f'{place} is not a .py file. Name one, or a module as in "package.module:graph".')
    if place.endswith(".py"):
        if not os.path.isfile(project / place):
            raise NotImportable(f"{place} does not exist. Paths start at the folder of {plan.source.name}.")
        place = plan.relative(project / place)
    description = str(details.get("description") or "").strip() or f"The LangGraph graph {key}."
    draft = Draft("Agent", name, {"description": description, "graph": f"{place}:{attribute}", **shared})
    if name != key:
        draft.notices.append(f'"{key}" is named "{name}" here. Clients give that as the model.')
    return draft


def _dependencies(plan: Plan, project: Path, dependencies: list[str]) -> tuple[list[Path], list[str]]:
    """The local folders, and the packages that pip has to fetch."""
    folders, packages = [], []
    for dependency in dependencies:
        # Some name a package by its pyproject.toml, and some add its extras.
        path = project / dependency.replace("\\", "/").partition("[")[0]
        if os.path.isdir(path):
            folders.append(path.resolve())
        elif os.path.isfile(path) and path.suffix in (".whl", ".gz", ".zip"):
            packages.append(os.path.relpath(path))
        elif os.path.isfile(path):
            folders.append(path.parent.resolve())
        elif dependency.startswith((".", "/")):
            plan.notices.append(f'The dependency "{dependency}" does not exist.')
        else:
            packages.append(_URL_SECRETS.sub(lambda found: found[1] or "", dependency))
            if packages[-1] != dependency:
                plan.notices.append(
                    f'"{packages[-1]}" is shown without its login or query. Add that for pip.'
                )
    return list(dict.fromkeys(folders)), packages


def _import_roots(folder: Path) -> Iterator[Path]:
    """Where imports must look for a folder's modules to be found as if it were installed."""
    yield folder
    if (folder / "src").is_dir():
        yield folder / "src"
    if (folder / "__init__.py").is_file():
        yield folder.parent


def _env_file(plan: Plan, project: Path, env: Any) -> Path | None:
    if not env:
        return None
    if isinstance(env, str):
        path = project / env.replace("\\", "/")
        if not os.path.exists(path):
            plan.notices.append(f"{env} does not exist yet. Put the graph's keys there, or export them.")
        return path
    if not isinstance(env, dict) or not all(re.fullmatch(r"[\w.-]+", name) for name in env):
        raise OrchestratorError(
            f'{plan.source}: "env" must be the path of a file, or like {{"NAME": "value"}}.'
        )
    # A manifest is for sharing, and any of these may be a key.
    path = free_path(plan.folder, "langgraph", ".env")
    texts = {name: each if isinstance(each, str) else json.dumps(each) for name, each in env.items()}
    quoted = {
        name: re.sub(r"['\\]", r"\\\g<0>", text) for name, text in texts.items() if env[name] is not None
    }
    plan.attached[path] = "".join(f"{name}='{value}'\n" for name, value in quoted.items()).encode()
    plan.notices.append(f'The variables of "env" go in {path}. If one is a key, keep that out of git.')
    return path


def _installs(folders: list[Path], packages: list[str]) -> list[str]:
    words = []
    for folder in folders:
        if (folder / "pyproject.toml").is_file() or (folder / "setup.py").is_file():
            path = os.path.relpath(folder)
            words += ["-e", path if path.startswith(".") else f"./{path}"]
        elif (folder / "requirements.txt").is_file():
            words += ["-r", os.path.relpath(folder / "requirements.txt")]
    words += packages
    return [f"pip install {shlex.join(words)}  # unless this Python has them already"] if words else []
