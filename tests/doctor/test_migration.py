"""What `doctor` says of the old orchestrator's settings and catalog."""

import io
import json
from pathlib import Path

import pytest
import yaml

from orchestrator.cli.doctor.checks import compare
from orchestrator.cli.doctor.migration.env_file import MAX_BYTES, read_variables
from orchestrator.cli.doctor.migration.settings import is_old
from orchestrator.errors import SetupError
from orchestrator.settings.base import only_variables
from orchestrator.settings.groups import all_names

HERE = Path(__file__).parent
LISTED = (HERE / "old-orchestrator.env").read_bytes()


def read(content):
    file = io.BytesIO(content)
    file.name = "old.env"
    return read_variables(file)


def report(catalog=HERE / "old-catalog", **changes):
    """Each finding as one line."""
    old = {name: value for name, value in (read(LISTED) | changes).items() if value != ""}
    with only_variables({"AGENT_CATALOG": str(catalog)}):
        return [f"{each.level} {each.text} {each.remedy}" for each in compare(old, 60)]


def says(lines, level, *words):
    return any(line.startswith(level) and all(word in line for word in words) for line in lines)


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        (("AGENT_SELECTION_MODEL", "AGENT_MODEL=gpt-4.1."), {"AGENT_MODEL": "gpt-4.1"}),
        (("AGENT_API_GROUP=core.controller-agent.dev",), {"AGENT_API_GROUP": "core.controller-agent.dev"}),
        (("AGENT_DRAIN_SECONDS=12.5",), {"AGENT_DRAIN_SECONDS": "12"}),
        (("AGENT_CALLBACK_BASE_URL", "AGENT_CALLBACK_URL"), {"AGENT_CALLBACK_BASE_URL": ""}),
        (("every webhook gets 403", "AGENT_GATEWAY_SUBJECTS"), {"AGENT_GATEWAY_SUBJECTS": "gateway-client"}),
        (("every webhook gets 403",), {"AGENT_OIDC_ROLES_BY_SUBJECT": '{"gateway-client": ["gateway"]}'}),
        (("AGENT_OPENWEBUI_USER_ROLES", "reader,writer"), {"AGENT_OPENWEBUI_USER_ROLES": "reader,writer"}),
        (("AGENT_NATS_URL has a login",), {"AGENT_NATS_URL": "nats://platform-nats:4222"}),
        (("webhook has no sender",), {"AGENT_SENDER_ASSERTION_SECRET": "hush-senders"}),
        (("refused under a controller", "publisher"), {"AGENT_CONTROLLER_PASSES_CREDENTIALS": "true"}),
        (("Keep that Redis",), {"AGENT_REDIS_URL": ""}),
        (("AGENT_RUN_TIMEOUT_SECONDS=28800", "coder"), {"AGENT_RUN_TIMEOUT_SECONDS": "3600"}),
    ],
)
def test_a_difference_is_named_until_it_is_dealt_with(words, cure):
    assert says(report(), "warning", *words)
    assert not says(report(**cure), "warning", *words)


NO_LINKS = {"IDENTITY_LINK_GATEWAY_URL": "", "IDENTITY_LINK_GATEWAY_TOKEN": ""}


@pytest.mark.parametrize(
    ("changes", "level", "words"),
    [
        (NO_LINKS, "warning", ("link their accounts again", "coder")),
        ({"AGENT_SELECTION_MODEL": ""}, "warning", ("AGENT_MODEL=gpt-4o-2024-08-06",)),
        ({"AGENT_SESSION_TTL_SECONDS": "1800"}, "warning", ("open questions and approvals",)),
        ({"AGENT_OPENWEBUI_USER_JWT_SECRET": ""}, "warning", ("Open WebUI", "401")),
        (
            {"AGENT_OPENWEBUI_USER_ROLES": "customer"},
            "warning",
            ("Nothing in the catalog admits", "customer"),
        ),
        ({"AGENT_TEMPORAL_ENGINE_URL": "http://engine"}, "warning", ("TASK_QUEUE",)),
        ({"AGENT_TEMPORAL_ENGINE_TOKEN": "hush"}, "-", ("Remove: AGENT_TEMPORAL_ENGINE_TOKEN",)),
        ({"AGENT_EMBEDDING_MODEL": ""}, "-", ("Embeddings are off",)),
        ({"OPENAI_API_KEY": None}, "warning", ("without a value", "--resolve", "OPENAI_API_KEY")),
        ({"AGENT_CRD_VERSION": "v2"}, "fault", ("only v1alpha1",)),
        ({"AGENT_OIDC_AUDIENCE": ""}, "fault", ("AGENT_OIDC_AUDIENCE",)),
        ({"AGENT_SHUTDOWN_DRAIN_MS": "soon"}, "fault", ("AGENT_DRAIN_SECONDS",)),
    ],
)
def test_other_settings_bring_other_differences(changes, level, words):
    assert not says(report(), level, *words)
    assert says(report(**changes), level, *words)


def test_every_old_setting_is_ours_or_is_named_and_no_secret_is_shown():
    text = "\n".join(report())
    harmless = {"AGENT_CRD_VERSION", "AGENT_QDRANT_API_KEY", "LOCALTOOL_RUNTIME"}

    assert [name for name in read(LISTED).keys() - all_names() - harmless if name not in text] == []
    assert [name for name in all_names() if is_old(name)] == []
    assert "hush" not in text and "***" not in text


def test_the_catalogs_differences_name_their_entries(tmp_path):
    before = report()
    export = yaml.safe_load((HERE / "old-catalog/export.yaml").read_text())
    for item in export["items"]:
        if item["kind"] in ("Tool", "Agent"):
            item["spec"]["returnDirect"] = True
    (tmp_path / "export.yaml").write_text(yaml.safe_dump(export))

    assert says(before, "warning", "agent's answer", "returnDirect", ": coder.")
    assert says(before, "warning", '"recipes"', "returnDirect", ": publisher.")
    assert says(before, "-", "returnDirect", ": web.search.")
    assert says(before, "-", '"web.search" as web_search')
    assert says(before, "warning", "tool_args", ": recipes.")
    assert says(before, "warning", 'Skill "measures"', "admits nobody", "LocalTool")
    assert says(before, "-", "GitHub", "device code") and says(before, "-", "encryption key")
    assert "returnDirect" not in "".join(report(tmp_path))


def test_no_name_is_cut_from_a_long_list(tmp_path):
    export = yaml.safe_load((HERE / "old-catalog/export.yaml").read_text())
    [coder] = [item for item in export["items"] if item["kind"] == "Agent"]
    names = [f"coder-{number}" for number in range(100)]
    export["items"] = [coder | {"metadata": {"name": name}} for name in names]
    (tmp_path / "export.yaml").write_text(json.dumps(export))

    assert says(report(tmp_path), "warning", "agent's answer", *names)


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + LISTED,
        LISTED.replace(b"\n", b"\r\n"),
        LISTED.replace(b"\nAGENT_CRD", b"\n\n# a note\nexport agent_crd"),
        LISTED.replace(b"=gpt-4.1", b' = "gpt-4.1"  # the planner'),
    ],
    ids=["bom", "crlf", "typed", "quoted"],
)
def test_a_file_reads_the_same_however_it_is_saved(saved):
    found = read(saved)

    assert found == read(LISTED) and found["AGENT_SELECTION_MODEL"] == "gpt-4.1"
    assert found["AGENT_QDRANT_API_KEY"] is None
    assert json.loads(found["AGENT_STATIC_IDENTITIES"])["hush-chat-token=="]["subject"] == "openwebui"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "has no AGENT_ setting"),
        (b"AGENT_NAMESPACE=a\n\nOPENAI_API_KEY: hush\n", "old.env:3: This is not NAME=value"),
        (LISTED.decode().encode("utf-16"), "not UTF-8"),
        (b"#" * (MAX_BYTES + 1), "larger than 1 MiB"),
    ],
    ids=["empty", "yaml", "utf-16", "large"],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(content, cause):
    with pytest.raises(SetupError, match=cause) as refusal:
        read(content)

    assert "hush" not in str(refusal.value)
