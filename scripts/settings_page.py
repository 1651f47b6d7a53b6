"""Rewrites the generated part of docs/settings.md: `python -m scripts.settings_page`."""

import inspect

from pydantic.fields import FieldInfo

from orchestrator.settings.base import SettingsGroup
from orchestrator.settings.groups import all_groups
from scripts.servers import ROOT

PAGE = ROOT / "docs" / "settings.md"
BEGIN = "<!-- Generated from orchestrator/settings by `python -m scripts.settings_page`. -->"
END = "<!-- End of the generated part. -->"
TITLES = {
    "Core": "Service, store and engine",
    "Model": "Model",
    "Identity": "Identity",
    "Account": "Linked accounts",
    "Tool": "Tools",
    "Mcp": "MCP servers",
    "Ranking": "Large catalogs",
    "Bridge": "Pod agents and tool Jobs",
    "Cluster": "Kubernetes",
    "Controller": "The controller",
    "Client": "Clients",
    "File": "Files",
    "Page": "Pages",
    "Oversight": "Budgets and the audit log",
    "Log": "Logs",
    "Trace": "Traces",
}
"""In the page's order. Any other group follows, under its own name."""


def render(page: str) -> str:
    groups = {group.__name__.removesuffix("Settings"): group for group in all_groups()}
    names = [*TITLES, *(name for name in groups if name not in TITLES)]
    sections = "\n\n".join(f"## {TITLES.get(name, name)}\n\n{_table(groups[name])}" for name in names)
    return f"{page[: page.index(BEGIN)]}{BEGIN}\n\n{sections}\n\n{page[page.index(END) :]}"


def _table(group: type[SettingsGroup]) -> str:
    rows = ["| Setting | Default | Meaning |", "|---|---|---|"]
    for name in inspect.get_annotations(group):  # not those that it inherits
        field = group.model_fields[name]
        meaning = " ".join((field.description or "").split()).replace("|", "\\|")
        rows.append(f"| `{name.upper()}` | {_default(field)} | {meaning} |")
    return "\n".join(rows)


def _default(field: FieldInfo) -> str:
    value = field.default
    if field.default_factory or value in (None, "", ()):
        return "unset"
    if isinstance(value, bool):
        return f"`{str(value).lower()}`"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return f"`{','.join(value) if isinstance(value, tuple) else value}`"


if __name__ == "__main__":
    PAGE.write_text(render(PAGE.read_text()))
