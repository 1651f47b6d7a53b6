"""docs/settings.md lists every setting, and no page names one that does not exist."""

import re

from temporalio.envconfig import ClientConfigProfile, ClientConfigProfileDict, ClientConfigTLSDict

from orchestrator.cli.doctor.migration.settings import is_old
from orchestrator.settings.groups import all_groups, all_names
from scripts.servers import ROOT
from scripts.settings_page import PAGE, render

OLD_SETTINGS = ROOT / "orchestrator/cli/doctor/migration/settings.py"
SOURCE = "\n".join(
    path.read_text()
    for part in ("orchestrator", "engines", "bridge")
    for path in (ROOT / part).rglob("*.py")
    if path != OLD_SETTINGS
)
READ_DIRECTLY = re.compile(
    r"""(?:environ\[|environ\.get\(|getenv\(|envvar=)\s*"([A-Z_]+)"|"([A-Z_]+)" in os\.environ"""
)
# As a string or a keyword, which is how a run's environment is written and read.
GIVEN_TO_RUNS = set(re.findall(r'(?<=")AGENT_[A-Z_]+(?=")|\bAGENT_[A-Z_]+(?==)', SOURCE))


def listed():
    """The names in the first column."""
    cells = re.findall(r"^\| (`.*?) \|", PAGE.read_text(), re.MULTILINE)
    return {name for cell in cells for name in re.findall(r"`([A-Z_<>]+)`", cell)}


def unknown_in(text):
    known = all_names() | GIVEN_TO_RUNS
    return [
        name
        for name in re.findall(r"\bAGENT_[A-Z0-9_]+", text)
        # One that ends in `_` stands for a family.
        if name not in known and not (name.endswith("_") and any(each.startswith(name) for each in known))
    ]


def test_the_page_is_what_the_script_writes():
    page = PAGE.read_text()

    assert all_names() - listed() == set(), "Run: python -m scripts.settings_page"
    assert page == render(page), "Run: python -m scripts.settings_page"


def test_every_setting_says_what_it_means():
    fields = [(name, field) for group in all_groups() for name, field in group.model_fields.items()]

    assert "agent_engine" in dict(fields)
    assert [name for name, field in fields if not field.description] == []


def test_no_group_hides_outside_the_settings_package():
    written = re.findall(r"^class (\w+)\((?:SettingsGroup|\w+Settings)\)", SOURCE, re.MULTILINE)

    assert set(written) == {"SettingsGroup", *(group.__name__ for group in all_groups())}


def test_what_the_code_reads_or_gives_outside_the_groups_is_listed():
    read = {first or second for first, second in READ_DIRECTLY.findall(SOURCE)}

    assert {"AGENT_TOKEN", "KUBERNETES_SERVICE_HOST"} <= read and "AGENT_GOAL" in GIVEN_TO_RUNS
    assert (read | GIVEN_TO_RUNS) - listed() == set()


def test_each_setting_of_temporals_client_is_listed_and_is_read():
    def options(name):
        env = {name.replace("<NAME>", "X"): "true"}
        profile = ClientConfigProfile.load(disable_file=True, override_env_vars=env).to_dict()
        return {*profile, *profile.get("tls", ())}

    names = {name for name in listed() if name.startswith("TEMPORAL_")}
    names -= {"TEMPORAL_CONFIG_FILE", "TEMPORAL_PROFILE"}  # these choose a file
    reached = set().union(*map(options, names))

    assert [name for name in names if options(name) == options("UNREAD")] == []
    offered = {*ClientConfigProfileDict.__annotations__, *ClientConfigTLSDict.__annotations__}
    assert offered - reached == {"ext"}  # for the SDK's extensions, of which we load none


def test_no_page_names_a_setting_that_does_not_exist():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    pages += [page for part in ("examples", "orchestrator") for page in (ROOT / part).rglob("*.md")]

    assert unknown_in("`AGENT_ENGIN`, AGENT_ENGINE, AGENT_OIDC_* and AGENT_NO_*") == [
        "AGENT_ENGIN",
        "AGENT_NO_",
    ]
    unknown = {page.name: names for page in pages if (names := unknown_in(page.read_text()))}
    assert [name for name in unknown.pop("migration.md") if not is_old(name)] == []
    assert unknown == {}


def test_the_migration_check_names_only_old_settings_and_ours():
    assert [name for name in unknown_in(OLD_SETTINGS.read_text()) if not is_old(name)] == []
