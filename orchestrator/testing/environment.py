"""The settings and the data folder of a service that must touch nothing of a real one's."""

import json
import re
import secrets
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path

from orchestrator.errors import SetupError
from orchestrator.settings.accounts import AccountSettings
from orchestrator.settings.base import variables
from orchestrator.settings.core import CoreSettings
from orchestrator.settings.groups import all_names

_NOT_INHERITED = re.compile(
    r"_|OTEL|IDENTITY_LINK"
    r"|AGENT_(DATABASE|ENGINE|EMBEDDED|LAUNCHER|NATS|CALLBACK|NOTIFY|HTTP|RETENTION|DAILY|REQUESTS_PER)",
    re.IGNORECASE,
)
"""The settings that would join a real deployment's store, queues, receivers or keys, and its budgets."""


def variables_for(
    data_dir: Path, catalog: Path | str | None, given: Mapping[str, object], *, inherit: bool
) -> dict[str, str]:
    inherited: dict[str, str] = {}
    # A queue of its own, in case a test asks for the temporal engine.
    found = {"TASK_QUEUE": f"test-{secrets.token_hex(8)}"}
    if inherit:
        usual = AccountSettings.load().agent_secrets_dir or CoreSettings.load().agent_data_dir / "secrets"
        inherited = {name: value for name, value in variables().items() if not _NOT_INHERITED.match(name)}
        found["AGENT_SECRETS_DIR"] = str(usual)
    found |= {_known(name): _as_text(value) for name, value in given.items()}
    found["AGENT_DATA_DIR"] = str(data_dir)
    if catalog is not None:
        found["AGENT_CATALOG"] = str(Path(catalog).expanduser().absolute())
    # A setting is read in any letter case, so no other spelling of one that is replaced may stay.
    replaced = {name.upper() for name in found}
    return {name: value for name, value in inherited.items() if name.upper() not in replaced} | found


def _known(name: str) -> str:
    """The name of a setting. Others pass, since manifests read variables such as `MCP_TOKEN`."""
    if name.upper() in ("AGENT_DATA_DIR", "AGENT_CATALOG"):
        raise SetupError(
            f"{name} cannot be set here: a harness has its own data folder, and is given a catalog."
        )
    if name.upper().startswith("AGENT_") and name.upper() not in (names := all_names()):
        close = get_close_matches(name.upper(), names, 1)
        raise SetupError(f"{name} is not a setting.{f' Did you mean {close[0]}?' if close else ''}")
    return name


def _as_text(value: object) -> str:
    return json.dumps(value) if isinstance(value, dict | list) else "" if value is None else str(value)
