"""The old orchestrator's settings: which are renamed, which are gone, and which default or mean otherwise."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase

from orchestrator.catalog.manifests import VERSION
from orchestrator.cli.doctor.findings import Finding, Findings, fault, note, warning
from orchestrator.cli.doctor.migration.env_file import LIST_THEM

OLD_MODEL = "gpt-4o-2024-08-06"

_RENAMED = {
    "AGENT_SELECTION_MODEL": "AGENT_MODEL",
    "AGENT_CRD_GROUP": "AGENT_API_GROUP",
    "AGENT_SHUTDOWN_DRAIN_MS": "AGENT_DRAIN_SECONDS",
}
_NOT_NEEDED = {
    ("AGENT_QDRANT_*", "AGENT_*TOP_K", "AGENT_CALLER_TOOL_*"): "tools are ranked in the process",
    ("AGENT_REDIS_URL", "AGENT_SESSION_MAX_ENTRIES", "AGENT_INVOCATION_TTL_SECONDS", "AGENT_REQUEST_ID"): (
        "conversations are in SQLite or PostgreSQL"
    ),
    ("AGENT_CALLBACK_PORT", "AGENT_CALLBACK_SECRET*"): "callbacks use the one port, and a key for each run",
    ("AGENT_LOCALTOOL_*",): "there are no LocalTools",
    ("AGENT_TEMPORAL_ENGINE_TOKEN",): "the old Temporal engine is not called",
}
_UNREAD = {
    "AGENT_CALLBACK_BASE_URL": (
        "Its address is the old orchestrator's.",
        "The chart needs no setting for it. Elsewhere, set AGENT_CALLBACK_URL to this service's own address, "
        "if Jobs are to report by HTTP.",
    ),
    "AGENT_TEMPORAL_ENGINE_URL": (
        "This service runs its own workflows, and cannot take over the old engine's.",
        "Start on langgraph, or set TEMPORAL_ADDRESS and a TASK_QUEUE that the old engine does not use.",
    ),
    "AGENT_CALLER_AUTH": ("A request with no valid token is always refused.", "Give each client a token."),
    "AGENT_DEFAULT_IDENTITY_LINK_FLOW": (
        "A chat user gets the provider's first flow, which is the device flow if it has one.",
        "A caller of /invoke can still choose, with identity_link_flow.",
    ),
    "AGENT_CONNECTIONS_URL": (
        "The gateway is not told of users' e-mail addresses, so its Connections page cannot find new users.",
        "Send them to this service's accounts page.",
    ),
}
_PATTERNS = (*_RENAMED, *_UNREAD, "AGENT_CRD_VERSION", *sum(_NOT_NEEDED, ()))


def is_old(name: str) -> bool:
    """Whether only the old orchestrator reads this variable."""
    return any(fnmatchcase(name, pattern) for pattern in _PATTERNS)


def has_old_settings(given: Mapping[str, str]) -> bool:
    return any(map(is_old, given))


def translated(old: Mapping[str, str]) -> dict[str, str]:
    """The same variables, with each renamed one under its new name too."""
    old = {"AGENT_SELECTION_MODEL": OLD_MODEL, **old}
    return {new: _new_value(name, old[name]) for name, new in _RENAMED.items() if name in old} | old


def unresolved(listed: Mapping[str, str | None]) -> Iterator[Finding]:
    if names := [name for name, value in listed.items() if value is None and not is_old(name)]:
        remedy = f"Unless these are optional keys that do not exist, run `{LIST_THEM}`: {', '.join(names)}."
        yield warning("Some settings came without a value, and count as unset.", remedy, topic="migration")


async def check_old_settings(given: Mapping[str, str]) -> Findings:
    for finding in (*_names(given), *_defaults(given), *_callers(given)):
        yield finding


def _new_value(name: str, value: str) -> str:
    with suppress(ValueError):
        return f"{float(value) / 1000:g}" if name.endswith("_MS") else value
    return value


def _names(given: Mapping[str, str]) -> Iterator[Finding]:
    for name, new in _RENAMED.items():
        if name in given and new in given:
            yield note(f"{name} is not read. {new} is.")
        elif name in given:
            yield warning(f"{name} is not read.", f"Set {new}={_new_value(name, given[name])}.")
    for name, (effect, remedy) in _UNREAD.items():
        if name in given:
            yield warning(f"{name} is not read. {effect}", remedy)
    if given.get("AGENT_CRD_VERSION", VERSION) != VERSION:
        yield fault(f"AGENT_CRD_VERSION is not read, and only {VERSION} is served.", "Convert the manifests.")
    for patterns, reason in _NOT_NEEDED.items():
        if names := sorted(name for name in given if any(fnmatchcase(name, each) for each in patterns)):
            yield note(f"Some settings are not needed, since {reason}.", f"Remove: {', '.join(names)}.")
    if "AGENT_REDIS_URL" in given and "IDENTITY_LINK_GATEWAY_URL" in given:
        yield warning(
            "The gateway may keep its linked accounts in the Redis of AGENT_REDIS_URL.",
            "Keep that Redis when you remove the old orchestrator, whose chart may own it.",
        )


def _defaults(given: Mapping[str, str]) -> Iterator[Finding]:
    if not given.keys() & {"AGENT_MODEL", "AGENT_MODEL_FACTORY", "AGENT_SELECTION_MODEL"}:
        yield warning("The default model is another one.", f"To keep the old, set AGENT_MODEL={OLD_MODEL}.")
    if "AGENT_EMBEDDING_MODEL" not in given:
        yield note("Embeddings are off. They matter only in a large catalog: set AGENT_EMBEDDING_MODEL then.")
    if "AGENT_SESSION_TTL_SECONDS" in given:
        yield warning(
            "AGENT_SESSION_TTL_SECONDS now also ends a conversation's open questions and approvals, and "
            "stops the agent that waits for them.",
            "Remove it, unless nobody takes longer than that to answer.",
        )
    else:
        yield note("A conversation is remembered for 14 days of silence, and not for 30 minutes.")
    if "AGENT_RETENTION_SECONDS" not in given:
        yield note("Conversations are stored until they are erased. AGENT_RETENTION_SECONDS limits that.")
    if "IDENTITY_LINK_ENCRYPTION_KEY" not in given:
        yield note("This service has an encryption key of its own, which is generated. Back it up.")
    if "AGENT_WAKEUPS" not in given:
        yield note("The model can set wake-ups and schedules for a user. AGENT_WAKEUPS=false turns that off.")
    if "AGENT_NATS_URL" in given:
        yield note(
            "No NATS is bundled. The old one will do, but keeps no reply for us until JetStream is on."
        )


def _callers(given: Mapping[str, str]) -> Iterator[Finding]:
    if "AGENT_OPENWEBUI_USER_JWT_SECRET" not in given:
        yield warning(
            "If Open WebUI signs its users, its requests get 401. The old one ignored the signature.",
            "Set AGENT_OPENWEBUI_USER_JWT_SECRET to its FORWARD_USER_INFO_HEADER_JWT_SECRET, if it has one.",
        )
    if "AGENT_SENDER_ASSERTION_SECRET" not in given:
        yield warning(
            "A webhook has no sender, since a login in its body is not trusted. It runs with the gateway's "
            "own accounts.",
            "If you have a gateway that signs senders, set AGENT_SENDER_ASSERTION_SECRET to its key.",
        )
    if "@" in given.get("AGENT_NATS_URL", ""):
        yield warning(
            "AGENT_NATS_URL has a login, which the old platform's agents and tools never send.",
            'See "Agents and tools that cannot log in" in docs/pod-agents.md.',
        )
    yield note(
        "GET /v1/models needs a token, and also lists the caller's agents. Probes should ask /healthz."
    )
