"""Turns one parsed document into an entry or a route, or says why it cannot."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from engines.loop.values import Json
from orchestrator.catalog.documents import Document
from orchestrator.catalog.entries import Agent, Resource, Route, RunnerTypes, Skill, Tool
from orchestrator.catalog.models import Model
from orchestrator.catalog.problems import Problem, Severity, did_you_mean, exactly_one
from orchestrator.catalog.schedules import Schedule
from orchestrator.catalog.servers import ToolServer

GROUPS = ("core.controller-agent.dev", "core.aktis.ai")
VERSION = "v1alpha1"

_TOP_LEVEL = ("apiVersion", "kind", "metadata", "spec", "status")
_UNSUPPORTED_KINDS = ("LocalTool", "EventSource", "EventTrigger", "IdentityProvider", "ToolRun", "AgentRun")
REPLACEMENTS = {
    "LocalTool": (
        "Replace the LocalTool by a Tool of the same name: with an image, or in a folder with a command or "
        "python."
    ),
}
"""What to use in place of an unsupported kind."""
_UNSUPPORTED_FIELDS = {
    "allowedIdentities": "identity modes",
    "allowedPrincipals": "restrictions to named users",
    "defaultIdentity": "identity modes",
    "readOnly": "read-only runs",
    "runtimeClassName": "runtime classes",
}
_STEP_AGENT = "durable-agents.dev/step-tool"
_EXPECTED = {
    "bool_parsing": "must be true or false.",
    "bool_type": "must be true or false.",
    "dict_type": "must be a mapping. Write it as indented `key: value` lines.",
    "int_type": "must be a whole number, without quotes or a unit.",
    "missing": "is missing. Add it.",
    "model_type": "must be a mapping. Write it as indented `key: value` lines.",
    "string_type": "must be text. Put it in quotes.",
    "tuple_type": "must be a list. Write it as [first, second].",
}


@dataclass(slots=True)
class Manifest:
    """A document on its way into the catalog."""

    place: str
    kind: str = ""
    name: str = ""
    value: Resource | None = None
    """The parsed spec, or None if it could not be read at all."""
    is_server: bool = False
    listed: "list[Manifest] | None" = None
    """A manifest for each tool of a set that has been read."""
    on_offer: Collection[str] = ()
    """The names of all that such a set offers, even of the tools that it hides."""
    left_out: bool = False
    problems: list[Problem] = field(default_factory=list)

    @property
    def catalog_name(self) -> str:
        return self.value.name if self.value else self.name

    def report(self, message: str, severity: Severity) -> None:
        label = f'{self.kind} "{self.name}"' if self.name else self.kind
        self.problems.append(Problem(self.place, label.strip(), message, severity))

    def mistake(self, message: str, severity: Severity = Severity.MISTAKE) -> None:
        self.report(message, severity)
        self.left_out = True

    def leave_out(self, cause: str, remedy: str = "") -> None:
        self.report(f"{cause}, so it is left out. {remedy}".rstrip(), Severity.NOTICE)
        self.left_out = True


def manifest_kinds(runners: RunnerTypes) -> dict[str, type[Resource]]:
    """The base class for each value of `kind`. A runner may bring a kind of its own."""
    brought = (runner for runner in runners if not issubclass(runner, Tool | Agent))
    models: list[type[Resource]] = [Tool, Skill, Agent, Route, *brought, Model, Schedule]
    return {model.kind: model for model in models}


def read_manifest(document: Document, runners: RunnerTypes, groups: Collection[str]) -> Manifest:
    manifest, body, kinds = Manifest(document.place), document.body, manifest_kinds(runners)
    if not isinstance(body, dict) or not any(key.lower() in ("apiversion", "spec") for key in body):
        items = body if isinstance(body, list) else [body]
        if any(isinstance(item, dict) and str(item.get("kind")) in kinds for item in items):
            manifest.mistake("Each manifest needs apiVersion, kind, metadata and spec, with --- between two.")
        else:
            manifest.leave_out("This has no apiVersion or spec and is no manifest")
        return manifest
    metadata = body["metadata"] if isinstance(body.get("metadata"), dict) else {}
    manifest.kind = str(body.get("kind") or "")
    manifest.name = str(name) if type(name := metadata.get("name")) in (str, int) else ""
    if not _is_ours(manifest, body, kinds, groups):
        return manifest

    for key in body:
        if key not in _TOP_LEVEL:
            remedy = did_you_mean(key, _TOP_LEVEL, "Indent it under spec, or remove it.")
            manifest.mistake(f'"{key}" is not a top-level field. {remedy}')
    model, runners = kinds[manifest.kind], [runner for runner in runners if runner.kind == manifest.kind]
    manifest.is_server = issubclass(model, ToolServer)
    known = {key for each in (model, *runners) for key in _fields(each)}
    for key in metadata:
        if key in known or key in _UNSUPPORTED_FIELDS:
            manifest.mistake(f"{key} has no effect under metadata. Move it under spec.")
    if not manifest.name:
        manifest.mistake("metadata.name is missing or is not text. Give it a name.")
    if not isinstance(body.get("spec"), dict):
        manifest.mistake("spec is missing or is not a mapping. Indent the entry's fields under `spec:`.")
        return manifest

    # A key with nothing after it is absent, as in Kubernetes.
    spec = {key: value for key, value in body["spec"].items() if value is not None}
    if model is Tool and spec.get("defaultIdentity") == "delegated":
        del spec["defaultIdentity"]  # The default, and how every tool runs here.
    if unsupported := list(_unsupported(spec, metadata)):
        manifest.leave_out(f"It uses {' and '.join(unsupported)}, which are unsupported")
        return manifest
    for key in spec:
        if key not in known:
            manifest.mistake(_unknown_field(key, key, known))
    _read_spec(manifest, model, runners, {key: spec[key] for key in spec if key in known}, document)
    return manifest


def _is_ours(manifest: Manifest, body: Json, kinds: Collection[str], groups: Collection[str]) -> bool:
    versions = [f"{group}/{VERSION}" for group in groups]
    version = str(body.get("apiVersion") or "")
    our_group = version.partition("/")[0] in groups
    if manifest.kind in _UNSUPPORTED_KINDS:
        manifest.leave_out(f"The kind {manifest.kind} is unsupported", REPLACEMENTS.get(manifest.kind, ""))
    elif version and manifest.kind and not our_group and manifest.kind not in kinds:
        manifest.leave_out(f"A {version} resource is no part of a catalog")
    elif manifest.kind not in kinds:
        remedy = did_you_mean(manifest.kind, kinds, f"Use one of {', '.join(kinds)}.")
        manifest.mistake(f"kind is {'unknown' if manifest.kind else 'missing'}. {remedy}")
    else:
        if version not in versions:
            found = f'"{version}" is unknown' if version else "is missing"
            manifest.mistake(f"apiVersion {found}. Use {' or '.join(versions)}.")
        return True
    return False


def _unsupported(spec: Json, metadata: Json) -> Iterator[str]:
    for key, feature in _UNSUPPORTED_FIELDS.items():
        if key in spec:
            yield f"{feature} ({key})"
    if isinstance(annotations := metadata.get("annotations"), dict) and _STEP_AGENT in annotations:
        yield f"step agents ({_STEP_AGENT})"


def _read_spec(
    manifest: Manifest, base: type[Resource], runners: RunnerTypes, spec: Json, document: Document
) -> None:
    """Read the spec as the runner that its keys select, or else as the runner that needs no key."""
    selected = [runner for runner in runners if any(spec.get(key) for key in runner.selected_by)]
    selected = selected or [runner for runner in runners if not runner.selected_by]
    model = selected[0] if selected else base
    # Another runner's key is read too, so that a blank or mistyped one is reported as such.
    others = [r for r in runners if r is not model and not spec.keys().isdisjoint(r.selected_by)]
    values, errors = [], []
    for each in (model, *others):
        fields = {key: value for key, value in spec.items() if key in _fields(each)}
        fields |= {"name": manifest.name, "folder": document.folder}
        try:
            values.append(each.model_validate(fields, by_name=False))
        except ValidationError as error:
            errors += [_explain(each, detail) for detail in error.errors()]
    if not errors:
        manifest.value = values[0]
        if runners and len(selected) != 1:
            errors += exactly_one(**{key: spec.get(key) for runner in runners for key in runner.selected_by})
        elif stray := [key for key in spec if spec[key] and key not in _fields(model)]:
            errors.append(f"{stray[0]} has no effect on this kind of {manifest.kind.lower()}. Remove it.")
    for message in dict.fromkeys(errors):
        manifest.mistake(message)


@cache
def _fields(model: type[BaseModel]) -> dict[str, Any]:
    """The keys that a manifest may give this model, with their types."""
    ours = Resource.model_fields if issubclass(model, Resource) else {}
    return {
        info.alias or name: info.annotation for name, info in model.model_fields.items() if name not in ours
    }


def _unknown_field(path: str, key: str, known: Collection[str]) -> str:
    remedy = did_you_mean(key, known, f"Remove it, or use one of {', '.join(sorted(known))}.")
    return f'"{path}" is not a field here. {remedy}'


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"])[1:]
    if error["type"] == "extra_forbidden":
        for part in error["loc"][:-1]:
            if isinstance(part, str):
                shape = _fields(model)[part]
                model = next(iter(get_args(shape)), shape)  # Out of its tuple or optional.
        return _unknown_field(path, str(error["loc"][-1]), _fields(model))
    if error["type"] == "string_pattern_mismatch":
        blank = not error["input"].strip()
        return f"{path} is blank. Fill it in." if blank else f'{path} may not hold "=" or a space. Rename it.'
    expected = error["msg"].replace("Input should", "must") + "."
    return f"{path} {_EXPECTED.get(error['type'], expected)}"
