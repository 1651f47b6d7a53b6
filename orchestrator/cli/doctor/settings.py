"""Checks whether `serve` would accept the settings, and whether any is ignored."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, suppress
from difflib import get_close_matches
from pathlib import Path

from dotenv import dotenv_values

from orchestrator.accounts.providers import providers_from
from orchestrator.app import identity
from orchestrator.app.accounts import checked_keyring
from orchestrator.app.process import Process
from orchestrator.cli.doctor.findings import Finding, Findings, fault, ok, warning
from orchestrator.cli.doctor.migration.settings import is_old
from orchestrator.conversations.notifications import signer_for
from orchestrator.errors import SetupError
from orchestrator.settings.accounts import AccountSettings
from orchestrator.settings.cluster import ControllerSettings
from orchestrator.settings.core import CoreSettings
from orchestrator.settings.groups import all_groups, all_names
from orchestrator.settings.identity import IdentitySettings

_OURS = ("AGENT_", "OPENAI_", "ANTHROPIC_", "AZURE_OPENAI_", "IDENTITY_", "TASK_", "TEMPORAL_")
_READ_ELSEWHERE = {"AGENT_TOKEN"}
_ENTRA = ("login.microsoftonline.", "sts.windows.net", ".ciamlogin.com")


def dotenv() -> dict[str, str]:
    with suppress(UnicodeDecodeError):  # which loading the settings reports
        return {name: value for name, value in dotenv_values(".env", encoding="utf-8-sig").items() if value}
    return {}


def invalid_settings() -> list[Finding]:
    found = []
    for group in all_groups():
        try:
            if group is not ControllerSettings:
                group.load()
        except SetupError as error:
            found.append(fault(str(error), topic="settings"))
    return list(dict.fromkeys(found))


async def check_settings(core: CoreSettings) -> Findings:
    found = [*_ignored(os.environ, dotenv())]
    if blocked := _unwritable(core.agent_data_dir):
        remedy = "Set AGENT_DATA_DIR to a folder that this user owns."
        found.append(fault(f"Cannot write in {blocked}.", remedy))
    found += [finding async for finding in check_identity(core)]
    try:
        accounts = AccountSettings.load()
        checked_keyring(core, accounts)
        providers_from(accounts.agent_link_providers or {})
        if core.agent_notify_url and core.agent_notify_secret:
            signer_for(core.agent_notify_secret.get_secret_value())
    except SetupError as error:
        found.append(fault(str(error)))
    for finding in found or [ok(f"All are valid. The engine is {core.agent_engine}.")]:
        yield finding


async def check_identity(core: CoreSettings) -> Findings:
    try:
        # In a folder of its own, since it may generate tokens.
        with tempfile.TemporaryDirectory() as scratch:
            elsewhere = core.model_copy(update={"agent_data_dir": Path(scratch)})
            await identity.open_identity(Process(elsewhere, "serve", AsyncExitStack()))
    except SetupError as error:
        yield fault(str(error))
    settings = IdentitySettings.load()
    for finding in _doubts_about_oidc(settings):
        yield finding
    if no_roles := identity.open_webui_roles_warning(settings):
        yield warning(no_roles)


def _ignored(environment: Mapping[str, str], file: Mapping[str, str]) -> Iterator[Finding]:
    known = all_names()
    for name in sorted({*environment, *file}):
        if name.upper() in known | _READ_ELSEWHERE or not name.startswith(_OURS) or is_old(name):
            continue
        # Only near misses: other programs, and Kubernetes for a Service, use these prefixes too.
        if close := get_close_matches(name, known, n=1, cutoff=0.85):
            yield warning(f"{name} is not a setting, so it has no effect.", f"Did you mean {close[0]}?")
        elif name.startswith("TEMPORAL_") and name not in environment:
            yield warning(f"{name} is in .env, which Temporal's SDK does not read.", "Export it.")


def _doubts_about_oidc(settings: IdentitySettings) -> Iterator[Finding]:
    if not settings.uses_oidc:
        return
    issuer, claim = settings.agent_oidc_issuer or "", settings.agent_oidc_subject_claim
    is_entra = any(host in issuer for host in _ENTRA)
    chosen = "agent_oidc_subject_claim" in settings.model_fields_set
    if len({*settings.agent_oidc_audience}) > 1 and claim == "sub" and (is_entra or not chosen):
        yield warning(
            "AGENT_OIDC_AUDIENCE has several audiences. If the issuer gives each its own `sub`, as Entra ID "
            "does, one person is two subjects and can approve their own call.",
            "Set AGENT_OIDC_SUBJECT_CLAIM to oid for Entra ID, or to sub if that is the same for all "
            "audiences. Changing the claim makes every user a new subject.",
        )
    has_roles = settings.agent_oidc_default_roles or settings.agent_oidc_roles_by_subject
    if "accounts.google.com" in issuer and not has_roles and settings.agent_oidc_roles_claim == "roles":
        yield warning(
            "Google's tokens name no roles, so its users can use no tool.",
            "Set AGENT_OIDC_DEFAULT_ROLES or AGENT_OIDC_ROLES_BY_SUBJECT.",
        )


def _unwritable(folder: Path) -> Path | None:
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    return None if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK) else nearest
