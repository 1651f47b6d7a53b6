"""The mistakes that lie between entries: names that clash, and references that dangle or go round."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from engines.loop.arguments import callable_name
from orchestrator.catalog import callability
from orchestrator.catalog.entries import Agent, Route, Skill, Tool
from orchestrator.catalog.gil import yielding_gil
from orchestrator.catalog.manifests import REPLACEMENTS, Manifest
from orchestrator.catalog.models import Model
from orchestrator.catalog.problems import Severity, did_you_mean
from orchestrator.catalog.schedules import Schedule
from orchestrator.catalog.servers import ToolServer, server_in
from orchestrator.catalog.templates import parse_object

_NAMED_KINDS = {"Tool": "Tool", "LocalTool": "Tool", "Skill": "Skill", "Agent": "Agent"}
"""The kinds that share a namespace with the servers, and what a reference takes each for."""
_SUGGESTIONS = 50
"""The most dangling references that get a suggestion, since each is compared with every name."""


@dataclass(frozen=True, slots=True)
class _Reference:
    field: str
    kind: str
    name: str


def check_references(manifests: Sequence[Manifest]) -> None:
    named = _namespace([m for m in manifests if m.kind in _NAMED_KINDS or m.is_server])
    for kind in (Route.kind, Schedule.kind):
        _namespace([m for m in manifests if m.kind == kind])
    _check_models(manifests)
    dangling = [
        (manifest, reference)
        for manifest in yielding_gil(manifests)
        for reference in _references(manifest)
        if not _resolves(reference, named)
    ]
    for count, (manifest, reference) in enumerate(dangling):
        manifest.mistake(_dangling(reference, named, suggest=count < _SUGGESTIONS))
    for manifest in yielding_gil(manifests):
        for mistake in _argument_mismatches(manifest, named):
            manifest.mistake(mistake)
        _check_run_as(manifest, named)
    _check_cycles(named)
    _follow_left_out(manifests, named)


def _namespace(manifests: Sequence[Manifest]) -> dict[str, Manifest]:
    named: dict[str, Manifest] = {}
    # An unsupported manifest may be kept beside its replacement.
    for manifest in sorted(manifests, key=lambda manifest: manifest.value is None):
        first = named.setdefault(manifest.catalog_name, manifest)
        if first is not manifest and manifest.name and manifest.value:
            manifest.mistake(f"The {first.kind} at {first.place} has this name too. Rename one of them.")
    return named


def _check_models(manifests: Sequence[Manifest]) -> None:
    """Check the references to Models, which have their own namespace and may fall back in a circle."""
    models = _namespace([m for m in manifests if m.kind == Model.kind])
    for manifest in yielding_gil(manifests):
        match manifest.value:
            case Agent(model_ref=str(name)):
                references = [_Reference("modelRef", Model.kind, name)]
            case Model(fallbacks=names):
                references = [_Reference("fallbacks", Model.kind, name) for name in names]
            case _:
                continue
        for reference in references:
            if reference.name not in models:
                manifest.mistake(_dangling(reference, models, suggest=len(models) < _SUGGESTIONS))


def _check_run_as(manifest: Manifest, named: Mapping[str, Manifest]) -> None:
    schedule = manifest.value
    if isinstance(schedule, Schedule) and (target := named.get(schedule.agent_ref or "")):
        agent = target.value
        if isinstance(agent, Agent) and set(agent.allowed_roles).isdisjoint(schedule.run_as.roles):
            # Not a mistake that refuses the folder: the last catalog would stay, and with it the old roles.
            why = f'"{agent.name}" admits none of the roles of runAs. Add one of its allowedRoles.'
            manifest.mistake(why, Severity.BROKEN)


def _references(manifest: Manifest) -> Iterator[_Reference]:
    fields: list[tuple[str, str, Sequence[str | None]]] = []
    match value := manifest.value:
        case Tool():
            fields = [
                ("agentRef", "Agent", [value.agent_ref]),
                ("compensatedBy", "Tool", [value.compensated_by]),
            ]
        case Skill():
            fields = [("toolRefs", "Tool", value.tool_refs), ("agentRefs", "Agent", value.agent_refs)]
        case Agent():
            fields = [("toolRefs", "Tool", value.tool_refs), ("skillRefs", "Skill", value.skill_refs)]
        case ToolServer() if manifest.listed is None:  # Otherwise each of its tools has its own.
            # With arguments of its own, a compensation needs no entry, so `onlyListed` may hide its tool.
            undoing = [tool.compensated_by for tool in value.tools if tool.compensation_arguments is None]
            fields = [("compensatedBy", "Tool", undoing)]
        case Route():
            fields = [
                ("toolRef", "Tool", [value.tool_ref]),
                ("skillRef", "Skill", [value.skill_ref]),
                ("agentRef", "Agent", [value.agent_ref]),
            ]
        case Schedule():
            fields = [("agentRef", "Agent", [value.agent_ref])]
    return (
        _Reference(field, kind, name) for field, kind, names in fields for name in names if name is not None
    )


def _server_behind(reference: _Reference, named: Mapping[str, Manifest]) -> Manifest | None:
    """The server that is to list the tool. Whether it does is known only once it answers."""
    server = named.get(server_in(reference.name))
    ours = reference.kind == "Tool" and reference.name not in named
    return server if ours and server and server.is_server else None


def _resolves(reference: _Reference, named: Mapping[str, Manifest]) -> bool:
    if target := named.get(reference.name):
        whole_server = target.is_server and reference.field == "toolRefs"
        return whole_server or _NAMED_KINDS.get(target.kind) == reference.kind
    server = _server_behind(reference, named)
    if server and server.listed is not None:
        return False
    if server and isinstance(server.value, ToolServer) and server.value.only_listed:
        return server.value.override_of(reference.name) is not None
    return server is not None


def _dangling(reference: _Reference, named: Mapping[str, Manifest], *, suggest: bool) -> str:
    start = f'{reference.field} names "{reference.name}", which'
    other = named.get(reference.name) or named.get(callable_name(reference.name))
    if other and reference.name in (other.name, other.catalog_name):
        return f"{start} is of kind {other.kind}. Name one of kind {reference.kind}."
    server = _server_behind(reference, named)
    if server and (server.listed is None or reference.name in server.on_offer):
        return f'{start} is hidden by onlyListed. Add it to the tools of the {server.kind} "{server.name}".'
    candidates = [m.name for m in named.values() if m.kind == reference.kind] if suggest else []
    remedy = did_you_mean(reference.name, candidates, f"Add that {reference.kind}, or remove the reference.")
    return f"{start} does not exist. {remedy}"


def _argument_mismatches(manifest: Manifest, named: Mapping[str, Manifest]) -> Iterator[str]:
    """Report each reference to a tool that could never accept what it would be given."""
    value = manifest.value

    def parameters(name: str | None) -> dict[str, object] | None:
        target = named.get(name or "")
        if (
            target
            and not target.left_out
            and isinstance(target.value, Tool)
            and not target.value.text_argument
        ):
            return target.value.parameters
        return None

    for reference in _references(manifest):
        is_checked = reference.field == "compensatedBy" and not _is_typed(named.get(reference.name))
        schema = parameters(reference.name) if is_checked else None
        required = (schema or {}).get("required")
        names = required if isinstance(required, list) else []
        if extra := [key for key in names if key not in ("input", "result")]:
            yield (
                f'compensatedBy names "{reference.name}", which requires {", ".join(extra)}, but a '
                "compensating tool is given only input and result. Change that tool's parameters."
            )
    if isinstance(value, Route) and parameters(value.tool_ref) is not None:
        template = value.prompt_template
        if re.match(r'\s*\{\s*["\']', template) and parse_object(template) is None:
            yield (
                "promptTemplate starts like a JSON object but is not one. Put each placeholder in double "
                'quotes, as in {"amount": "{{amount}}"}; a number stays a number.'
            )


def _is_typed(manifest: Manifest | None) -> bool:
    """Whether its schema comes from code, an edit of which must not refuse the whole folder."""
    return bool(manifest and manifest.value and "parameters" in manifest.value.derived)


def doomed_calls(manifests: Sequence[Manifest]) -> Iterator[tuple[Manifest, str]]:
    """Each entry that makes or takes a call which no schema would let through, and why."""
    loaded = [manifest for manifest in manifests if not manifest.left_out]
    tools = {each.catalog_name: each.value for each in loaded if isinstance(each.value, Tool)}
    for manifest in yielding_gil(loaded):
        causes: list[str] = []
        if isinstance(value := manifest.value, Tool):
            causes += callability.of_any_call(value)
            if undoing := tools.get(value.compensated_by or ""):
                causes += callability.of_compensation(value, undoing)
        elif isinstance(value, Route) and (target := tools.get(value.tool_ref or "")):
            causes += callability.of_route(value, target)
        yield from ((manifest, cause) for cause in causes)


def _check_cycles(named: Mapping[str, Manifest]) -> None:
    calls: dict[str, list[str]] = {}
    undoes: dict[str, list[str]] = {}
    for name, manifest in yielding_gil(named.items()):
        # What a launched agent refers to is not entered by our loop.
        if not (isinstance(manifest.value, Agent) and manifest.value.is_launched):
            for reference in _references(manifest):
                graph = undoes if reference.field == "compensatedBy" else calls
                graph.setdefault(name, []).append(reference.name)
    for graph, verb in ((calls, "leads back to itself"), (undoes, "is compensated by itself")):
        while cycle := _find_cycle(graph):
            named[cycle[0]].mistake(f"It {verb}: {' -> '.join(cycle)}. Remove one of these references.")
            del graph[cycle[0]]


def _find_cycle(graph: Mapping[str, list[str]]) -> list[str]:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def _follow_left_out(manifests: Sequence[Manifest], named: Mapping[str, Manifest]) -> None:
    """Leave out each tool or schedule whose agent or compensation is left out. Others get a notice."""
    referrers: dict[str, list[tuple[Manifest, _Reference]]] = {}
    for manifest in yielding_gil(manifests):
        for reference in _references(manifest):
            server = _server_behind(reference, named)
            referrers.setdefault(server.name if server else reference.name, []).append((manifest, reference))
    gone = [name for name, manifest in named.items() if manifest.left_out]
    while gone:
        remedy = REPLACEMENTS.get(named[name := gone.pop()].kind, "")
        for manifest, reference in referrers.get(name, ()):
            if manifest.left_out:
                continue
            written = named[name].name if reference.name == name else reference.name
            cause = f'{reference.field} names "{written}", which is not loaded'
            if isinstance(manifest.value, Tool | ToolServer):
                manifest.leave_out(cause, remedy)
                if named.get(manifest.catalog_name) is manifest:
                    gone.append(manifest.catalog_name)
            elif isinstance(manifest.value, Schedule):
                manifest.leave_out(cause)
            else:
                effect = "it admits nobody" if isinstance(manifest.value, Skill) else "that call is refused"
                manifest.report(f"{cause}, so {effect}. {remedy}".rstrip(), Severity.NOTICE)
