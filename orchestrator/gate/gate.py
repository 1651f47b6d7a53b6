"""The gate: is it in scope, is it allowed, are the accounts linked, is it approved? No model takes part."""

import hashlib
import json
from dataclasses import replace
from typing import Protocol

from engines.loop.arguments import INVALID_ARGUMENTS, call_with, parse_arguments
from engines.loop.continuations import INSTANCE_KEY
from engines.loop.gate import (
    NOT_EDITABLE,
    ApprovalNeeded,
    CallOrigin,
    Effect,
    GateDecision,
    GateRequest,
    Link,
    LinksNeeded,
    Permit,
    Refusal,
)
from engines.loop.values import Json, Outcome
from orchestrator.catalog.arguments import is_text_call
from orchestrator.catalog.entries import Agent, Entry, Skill, Tool
from orchestrator.catalog.snapshot import Catalog, CatalogSource, agent_behind, catalog_for, reach_of
from orchestrator.runners.contract import runner_of

POD_APPROVAL_SECONDS = 900
"""The default approval time for a pod agent's call. The usual one would outlive the pod."""


class Preflight(Protocol):
    async def check(
        self, request: GateRequest, /, providers: tuple[str, ...]
    ) -> tuple[Link, ...] | LinksNeeded | Refusal:
        """Return the caller's linked accounts, or those still to link, or a refusal of a bad setup."""


class Gate:
    def __init__(self, catalog: CatalogSource, preflight: Preflight) -> None:
        self._catalog = catalog
        self._preflight = preflight

    async def check(self, request: GateRequest) -> GateDecision:
        catalog, name = await catalog_for(self._catalog, request.caller), request.call.name
        entry = catalog.entries.get(name)
        asker = agent_behind(catalog, catalog.entries.get(request.agent or ""))
        if request.agent and (asker is None or name not in reach_of(catalog, asker)):
            return _refuse("out_of_scope", f'"{name}" is not among the tools of the agent "{request.agent}".')
        # One answer for both, so that a caller learns nothing of what others may use.
        if entry is None or not _allowed(catalog, entry, request):
            return _refuse("not_allowed", f'There is no tool "{name}" that this user may use.')
        if isinstance(entry, Skill):
            return Permit(Effect.LOAD_SKILL, name, {}, entry)
        agent = agent_behind(catalog, entry)
        if agent is None and not (isinstance(entry, Tool) and not entry.agent_ref):
            return _refuse("not_allowed", f'The agent behind "{name}" is not in the catalog.')
        arguments = _arguments(catalog, entry, request)
        if isinstance(arguments, Outcome):
            return Refusal(arguments)
        # Before the accounts, whose check may begin to link one.
        if request.replaces is not None:
            return _try_edit(catalog, entry, agent, arguments, request)

        providers = entry.identity_providers + (agent.identity_providers if agent else ())
        links = await self._preflight.check(request, tuple(dict.fromkeys(providers))) if providers else ()
        if not isinstance(links, tuple):
            return links

        if isinstance(entry, Tool) and (
            unapproved := _unapproved(catalog, entry, agent, asker, arguments, request)
        ):
            return unapproved
        return _permit(entry, agent, arguments, links)


def _refuse(code: str, text: str) -> Refusal:
    return Refusal(Outcome(text, code))


def _allowed(catalog: Catalog, entry: Entry, request: GateRequest) -> bool:
    match request.origin:
        case CallOrigin.MODEL | CallOrigin.ROUTE:
            return catalog.admits(entry, request.caller.roles)
        case CallOrigin.POD_AGENT:
            # Its `toolRefs` are its allowance, and those have been checked.
            return request.agent is not None
        case CallOrigin.COMPENSATION:
            # Authorized by the call that it undoes.
            return isinstance(entry, Tool)


def _is_plain(entry: Tool | Agent, arguments: Json) -> bool:
    return isinstance(entry, Agent) or entry.parameters is None or is_text_call(entry, arguments)


def _arguments(catalog: Catalog, entry: Tool | Agent, request: GateRequest) -> Json | Outcome:
    call = request.call
    takes_text = isinstance(entry, Agent) or entry.parameters is None or bool(entry.text_argument)
    parsed = parse_arguments(call)
    if request.origin is CallOrigin.COMPENSATION and isinstance(entry, Tool):
        if isinstance(parsed, dict) and "input" in parsed:
            undone = catalog.undone_input(entry, parsed["input"])
            if undone is not parsed["input"]:
                parsed["input"] = undone
                call = call_with(call.id, call.name, parsed)
        if takes_text:
            parsed = {"input": call.arguments}
        elif isinstance(parsed, dict):
            parsed = catalog.compensation_arguments(entry, parsed)
    elif _is_wrapped(request) and not takes_text and isinstance(parsed, dict):
        # The protocol carries one string, so a pod agent writes structured arguments as JSON inside it.
        parsed = parse_arguments(replace(call, arguments=parsed["input"]))
    if isinstance(parsed, Outcome):
        return parsed
    if isinstance(entry, Tool) and is_text_call(entry, parsed):
        return parsed
    if fault := catalog.check_arguments(entry.name, parsed):
        return Outcome(fault, INVALID_ARGUMENTS)
    if not _is_plain(entry, parsed):
        return parsed
    # Some providers give null for each optional argument. That is no key, and nothing to show an approver.
    key = catalog.takes_instance_key(entry) and (parsed.get(INSTANCE_KEY) or "").strip()
    return {"input": parsed["input"]} | ({INSTANCE_KEY: key} if key else {})


def _passed_on(tool: Tool, arguments: Json) -> Json:
    """The arguments that the tool is given. An instance key is not one of them."""
    own = tool.parameters is not None
    return {name: value for name, value in arguments.items() if own or name != INSTANCE_KEY}


def _is_wrapped(request: GateRequest) -> bool:
    return request.origin is CallOrigin.POD_AGENT and not request.is_edited


def _digest(tool: Tool, agent: Agent | None, arguments: Json | None) -> str:
    digests = [runner_of(tool).digest, agent and runner_of(agent).digest]
    # Release 0.1.0 dropped an instance key, and its approvals must hold. Only an approver can change one.
    covered = [tool.name, *digests, sorted(tool.approver_roles), arguments and _passed_on(tool, arguments)]
    return hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest()


def _void(name: str) -> Refusal:
    return _refuse("approval_void", f'"{name}" has changed since approval was asked, so it did not run.')


def _try_edit(
    catalog: Catalog, entry: Entry, agent: Agent | None, arguments: Json, request: GateRequest
) -> ApprovalNeeded | Refusal:
    """The digest that an approval with these arguments needs."""
    # Or an edit would revive an approval that a change to the tool, or to its approvers, has made void.
    if not isinstance(entry, Tool) or request.approved != _digest(entry, agent, request.replaces):
        return _void(entry.name)
    # Or a user could make any call that they like to a tool which only a pod agent may use.
    if not (entry.approver_roles or catalog.admits(entry, request.caller.roles)):
        return _refuse(NOT_EDITABLE, f'Only the agent may use "{entry.name}", so you cannot edit its call.')
    return ApprovalNeeded(_digest(entry, agent, arguments), entry.approver_roles, arguments=arguments)


def _unapproved(
    catalog: Catalog,
    tool: Tool,
    agent: Agent | None,
    asker: Agent | None,
    arguments: Json,
    request: GateRequest,
) -> ApprovalNeeded | Refusal | None:
    policy = tool.approval or (asker.approval_default if asker else None) or "never"
    needed = policy != "never" and request.origin is not CallOrigin.COMPENSATION
    if not (
        request.approved or (needed and catalog.matches_approval_when(tool, _passed_on(tool, arguments)))
    ):
        return None
    digest = _digest(tool, agent, arguments)
    if request.approved == digest:
        return None
    if request.approved:
        return _void(tool.name)
    timeout = tool.approval_timeout_seconds or (asker.approval_timeout_seconds if asker else None)
    if timeout is None and asker and asker.is_launched and not asker.keeps_thread:
        timeout = POD_APPROVAL_SECONDS
    return ApprovalNeeded(digest, tool.approver_roles, timeout, tool.on_failure == "compensate", arguments)


def _permit(entry: Tool | Agent, agent: Agent | None, arguments: Json, links: tuple[Link, ...]) -> Permit:
    launcher = runner_of(agent or entry).launcher
    plain = _is_plain(entry, arguments)
    permit = Permit(Effect.RUN, entry.name, arguments, entry, launcher, plain=plain, links=links)
    if entry.return_direct or (entry.return_direct is None and agent and agent.return_direct):
        permit = replace(permit, return_direct=True)
    if isinstance(entry, Tool):
        permit = replace(
            permit,
            idempotent=entry.idempotent,
            compensated_by=entry.compensated_by,
            compensate_on_failure=entry.on_failure == "compensate",
        )
    if agent and agent.keeps_thread:
        return replace(permit, agent=agent.name, keeps_thread=True)
    if agent and not agent.is_launched:
        return replace(permit, effect=Effect.ENTER_AGENT, agent=agent.name, max_steps=agent.max_iterations)
    return permit
