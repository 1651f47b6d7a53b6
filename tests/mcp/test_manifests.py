"""The mistakes in an `McpServer`, and in what refers to one."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from e2e.harness.catalog import manifest, skill, tool
from e2e.harness.stack import clean_environment
from e2e.harness.warm import ORCHESTRATOR
from orchestrator.catalog.documents import Document
from orchestrator.catalog.folder import load_folder
from orchestrator.catalog.loading import load
from orchestrator.cli import build_cli
from orchestrator.runners.table import RUNNERS
from scripts.servers import ROOT

STDIO = {"url": None, "command": ["python", "-m", "shop"]}


def shop(name="shop", **spec):
    return manifest(
        "McpServer", name, **{"url": "https://shop.example/mcp", "allowedRoles": ["customer"], **spec}
    )


def loaded(*bodies, folder=Path()):
    return load((Document(body, "here", folder) for body in bodies), RUNNERS)


@pytest.mark.parametrize(
    ("bodies", "expected"),
    [
        ([shop(url=None)], "Give it one of url, command"),
        ([shop(url="shop.example")], "not an http(s) URL"),
        ([shop(url="https://me:secret@shop.example")], "no variable or password"),
        ([shop("my_shop")], "at most 32 ASCII letters"),
        ([shop(headers={"Key": "${OPENAI_API_KEY}"})], "only names that start with MCP_"),
        ([shop(url=None, command=["python", "--key=${MCP_KEY}"])], "command may hold no variable"),
        ([shop(headers={"Key": "a\nb"})], "a character that HTTP does not allow"),
        ([shop(identityProviders=["github"])], "no header carries the credential"),
        ([shop(**STDIO, identityProviders=["a"], listingCredentials={"A": "${HOME}"})], "start with MCP_"),
        ([shop(url=None, command=["no-such-program"])], "not on PATH"),
        ([shop(approverRoles=["manager"])], "no effect without an approval"),
        ([shop(tools=[{"name": "a", "aproval": "always"}])], 'Did you mean "approval"?'),
        ([shop(tools=[{"name": "a"}, {"name": "a"}])], 'lists "a" 2 times'),
        ([shop(tools=[{"name": "a", "approvalWhen": {"required": ["n"]}}])], "no effect without an approval"),
        ([shop(tools=[{"name": "a", "compensatedBy": "undo"}])], '"undo", which does not exist'),
        ([shop(tools=[{"name": "a", "compensationArguments": {}}])], "needs a compensatedBy of this server"),
        ([shop(), skill("shop")], "has this name too"),
        ([shop(), skill("s", toolRefs=["shpo__find"])], "which does not exist"),
        ([shop(), skill("s", agentRefs=["shop"])], "is of kind McpServer"),
        (
            [shop(onlyListed=True, tools=[{"name": "a"}]), skill("s", toolRefs=["shop__b"])],
            "hidden by onlyListed",
        ),
    ],
)
def test_a_mistake_is_named(bodies, expected):
    [mistake] = loaded(*bodies).mistakes
    assert expected in mistake.message


def env(value):
    return {**STDIO, "env": [{"name": "A", "value": value}]}


@pytest.mark.parametrize(
    ("spec", "placeholder"),
    [
        ({"headers": {"Key": "${env:OPENAI_API_KEY:-x}"}}, "${env:OPENAI_API_KEY:-x}"),
        ({"headers": {"Key": "Bearer ${input:key}"}}, "${input:key}"),
        ({"url": "https://shop.example/${env:MCP_KEY}"}, "${env:MCP_KEY}"),
        (env("$MCP_KEY"), "$MCP_KEY"),
        (env("${LOG_LEVEL:-info}"), "${LOG_LEVEL:-info}"),
        (env("${LOG_LEVEL:-info}") | {"identityProviders": ["github"]}, "${LOG_LEVEL:-info}"),
        (env("${MCP_A:-${MCP_B}}"), "${MCP_A:-…}"),
        ({"url": None, "command": ["python", "--key=${MCP_KEY:-none}"]}, "${MCP_KEY:-none}"),
        ({"url": None, "command": ["sh", "-c", "cat ${input:key}"]}, "${input:key}"),
    ],
)
def test_a_placeholder_that_nothing_fills_is_named_and_its_server_still_served(spec, placeholder):
    found = loaded(shop(**spec))

    [notice] = found.notices
    assert f"{placeholder} is sent as it is" in notice.message and "`orchestrator import" in notice.message
    assert not found.mistakes and "shop" in found.catalog.servers


def test_a_shell_may_fill_its_own_placeholders_and_a_tools_are_named():
    script = "cd ${HOME} && exec ${SERVER:-cat} $MCP_KEY"
    assert loaded(shop(url=None, command=["sh", "-ec", script])).problems == ()

    [notice] = loaded(tool("t", command=["cat"], env=[{"name": "KEY", "value": "${MCP_KEY}"}])).problems
    assert "KEY is passed as it is" in notice.message


@pytest.mark.parametrize("name", ["mcp.json", "my settings/claude_desktop_config.json"])
def test_check_names_unimported_servers_with_a_command_that_imports_them(tmp_path, name):
    servers = {"My Wiki": {"url": "https://wiki.example/mcp"}, "off": {"command": "cat", "disabled": True}}
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(f"// Mine.\n{json.dumps({'mcpServers': servers})}")
    (tmp_path / "api.json").write_text('{"openapi": "3.1.0", "servers": [{"url": "https://api.example"}]}')
    (tmp_path / "broken.json").write_text("{")

    def printed(*words):
        return CliRunner().invoke(build_cli(), words).output

    said = printed("check", str(tmp_path))
    assert 'its MCP servers are not in the catalog: "My Wiki". Import it: orchestrator ' in said
    [command] = re.findall("mport it: orchestrator (.*)", said)
    assert 'McpServer "My-Wiki"' in printed(*shlex.split(command))
    assert printed("check", str(tmp_path)) == f"{tmp_path} has no mistakes: 1 MCP server.\n"


def test_a_cluster_may_name_a_url_but_no_command():
    found = loaded(shop(), shop("local", **STDIO), folder=None)

    assert list(found.catalog.servers) == ["shop"]
    assert "refused from a cluster" in found.mistakes[0].message


def test_a_skill_has_the_roles_of_a_server_that_has_not_answered():
    server = shop(tools=[{"name": "orders.void", "allowedRoles": ["manager"]}])
    catalog = loaded(
        server, skill("all", toolRefs=["shop"]), skill("void", toolRefs=["shop__orders_void"])
    ).catalog

    assert [
        [entry.name for entry in catalog.visible((role,))] for role in ("customer", "manager", "guest")
    ] == [
        ["all"],
        ["void"],
        [],
    ]


def test_the_manifests_in_the_manual_have_no_mistakes(tmp_path):
    blocks = [block.split("```")[0] for block in (ROOT / "docs/mcp.md").read_text().split("```yaml\n")[1:]]
    (tmp_path / "catalog.yaml").write_text("---\n".join(blocks))
    (tmp_path / "bookings.py").touch()

    found = load_folder(tmp_path, RUNNERS)

    assert found.problems == () and len(found.catalog.servers) == 3


def test_check_lists_a_servers_tools_and_tool_run_calls_one(tmp_path):
    command = [sys.executable, "-IS", str(Path(__file__).with_name("old_server.py"))]
    (tmp_path / "shop.yaml").write_text(
        yaml.safe_dump(shop(url=None, command=command, tools=[{"name": "fnid"}]))
    )
    (tmp_path / "tools.json").write_text(json.dumps([{"name": "find", "description": "Finds."}]))
    env = clean_environment() | {"AGENT_CATALOG": str(tmp_path), "AGENT_DATA_DIR": str(tmp_path / ".data")}
    check, run = (
        subprocess.Popen([*ORCHESTRATOR, *words], env=env, cwd=ROOT, stdout=subprocess.PIPE, text=True)
        for words in (["check", "--connect"], ["tool", "run", "shop__find"])
    )

    assert (run.communicate()[0], run.returncode) == ("find ran\n", 0)
    said = check.communicate()[0]
    assert "shop__find: Finds." in said and 'Did you mean "find"?' in said and check.returncode == 1
