"""`orchestrator import`, on files as their own tools save them. It runs in this process, to be quick."""

import json
import os
import stat
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from dotenv import dotenv_values
from typer.testing import CliRunner

from orchestrator.catalog.folder import load_folder
from orchestrator.cli import build_cli
from orchestrator.cli.importing import source
from orchestrator.errors import OrchestratorError
from orchestrator.runners.table import RUNNERS

SECRET = "hunter-two"
RANDOM = "q8Zr41LmXv07TbKw93Hd"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.delenv("AGENT_CATALOG", raising=False)
    return folder


def save(name: str, content: object = "") -> Path:
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def imported(name: str, content: object, *options: str):
    result = CliRunner().invoke(build_cli(), ["import", str(save(name, content)), *options])
    assert isinstance(result.exception, OrchestratorError | None), result.exc_info
    texts = [path.read_text() for path in Path("catalog").glob("*.yaml")]
    printed = result.output + str(result.exception or "")
    assert not [each for each in (SECRET, RANDOM) if each in printed + "".join(texts)]
    bodies = [body for body in map(yaml.safe_load, texts) if "spec" in body]
    specs = {body["metadata"]["name"]: body["spec"] for body in bodies}
    return SimpleNamespace(failed=bool(result.exit_code), printed=printed, specs=specs)


def checked():
    loaded = load_folder(Path("catalog"), RUNNERS)
    assert loaded.problems == ()
    return loaded.catalog


def one_server(**fields):
    return imported("mcp.json", {"mcpServers": {"wiki": fields}})


def test_each_python_graph_becomes_an_agent_and_the_rest_is_named():
    for name in ("src/shop/graph.py", "agents/weather-agent.py", "pyproject.toml", "../common/__init__.py"):
        save(name, "graph = 1")
    config = {
        "$schema": "schema.json",
        "dependencies": [".", "../common", "./gone", "langchain_tavily"],
        "graphs": {
            "shop": {"path": "./src/shop/graph.py:graph", "description": "Sells."},
            "Météo Agent": ".\\agents\\weather-agent.py:graph",
            "by_module": "shop.graph:graph",
            "web": "./src/web.ts:graph",
            "moved": "./old.py:graph",
            "bare": "./src/shop/graph.py",
        },
        "env": "./.env",
        "auth": {"path": "./auth.py:auth"},
        "python_version": "3.12",
        "dockerfile_lines": [],
    }

    result = imported("langgraph.json", config)

    assert result.specs["shop"] == {
        "description": "Sells.",
        "graph": "../src/shop/graph.py:graph",
        "pythonPath": ["..", "../src", "../../common", "../.."],
        "envFile": "../.env",
        "allowedRoles": ["customer"],
    }
    assert result.specs["Meteo-Agent"]["graph"] == "../agents/weather-agent.py:graph"
    assert result.specs["by_module"]["graph"] == "shop.graph:graph" and len(result.specs) == 3
    for words in (
        '"web": It is JavaScript',
        '"moved": ./old.py does not exist',
        '"bare": Its path must be like',
        '"auth" is not used. Its handlers do not run',
        'own Python: "python_version".',
        '"./gone" does not exist',
        "pip install -e . langchain_tavily",
        f"export AGENT_CATALOG={Path.cwd()}/catalog\n  orchestrator check\n  orchestrator serve",
    ):
        assert words in result.printed


def test_a_graph_whose_name_is_valid_keeps_it():
    graphs = {"my agent": "a:first", "my-agent": "a:second", "folder": "./src/agent:graph"}

    result = imported("langgraph.json", {"graphs": graphs})

    found = {name: spec["graph"] for name, spec in result.specs.items()}
    assert found == {"my-agent": "a:second", "my-agent-2": "a:first"}
    assert "./src/agent is not a .py file" in result.printed


def test_a_dependency_on_disk_is_not_fetched_by_name_and_no_urls_secret_is_printed():
    save("app/helpers/util.py"), save("app/wheels/a-1-py3-none-any.whl")
    remote = [f"b @ https://files.example/b.whl?token={SECRET}", f"git+https://me:{SECRET}@git.example/c"]
    config = {
        "graphs": {"agent": "a:b"},
        "dependencies": ["helpers", "./wheels/a-1-py3-none-any.whl", *remote],
    }

    result = imported("app/langgraph.json", config)

    assert result.specs["agent"]["pythonPath"] == ["../app", "../app/helpers"]
    packages = "app/wheels/a-1-py3-none-any.whl 'b @ https://files.example/b.whl' git+https://git.example/c"
    assert f"pip install {packages} " in result.printed and "without its login or query" in result.printed


def test_a_uv_workspace_is_not_installed_with_pip_which_would_fetch_its_members_by_name():
    save("graph.py"), save("pyproject.toml")

    result = imported("langgraph.json", {"graphs": {"agent": "./graph.py:graph"}, "source": {"kind": "uv"}})

    assert "uv sync --inexact" in result.printed and "pip install" not in result.printed


def test_an_env_map_goes_to_a_private_file_and_no_code_is_run():
    save("graph.py", "open('ran', 'w')\ngraph = 1")
    env = {"KEY": SECRET, "ODD": 'it\'s a \\ # "b"\nc'}

    result = imported(
        "langgraph.json", {"graphs": {"agent": "graph.py:graph"}, "env": env | {"ON": True, "UNSET": None}}
    )

    path = Path("catalog", result.specs["agent"]["envFile"])
    assert dotenv_values(path) == env | {"ON": "true"}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert not Path("ran").exists()


def test_a_second_import_adds_what_is_new_and_changes_nothing(monkeypatch):
    monkeypatch.setenv("AGENT_CATALOG", "catalog")
    servers = {name: {"url": f"https://{name}.example/mcp"} for name in ("wiki", "docs")}
    imported("mcp.json", {"mcpServers": {"wiki": servers["wiki"]}}, "--role", "staff", "--role", "1e3")
    save("catalog/docs.yaml", "{kind: List, items: [], apiVersion: v1}")
    before = {path: path.read_bytes() for path in Path("catalog").iterdir()}

    second, third = (imported("mcp.json", {"mcpServers": servers}) for _ in range(2))

    assert '"wiki": catalog already has this name' in second.printed and "export" not in second.printed
    assert not second.failed and third.failed
    assert before == {path: path.read_bytes() for path in before}
    roles = {name: server.allowed_roles for name, server in checked().servers.items()}
    assert roles == {"wiki": ("staff", "1e3"), "docs": ("customer",)}


VS_CODE = """// Mine.
{
  "inputs": [{"type": "promptString", "id": "key", "password": true}],
  "servers": {
    /* Remote. */
    "io.example/Team Wiki": {
      "type": "http",
      "url": "https://wiki.example/mcp", // not a comment inside
      "headers": {"Authorization": "Bearer ${input:key}", "Accept-Language": "fr",},
      "gallery": true,
    },
  },
}"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_vs_codes_file_is_read_with_its_comments(encoding):
    result = imported(".vscode/mcp.json", VS_CODE.replace("\n", "\r\n").encode(encoding))

    variable = "MCP_IO_EXAMPLE_TEAM_WIKI_AUTHORIZATION"
    server = checked().servers["io-example-Team-Wiki"]
    assert server.url == "https://wiki.example/mcp"
    assert server.headers == {"Authorization": f"Bearer ${{{variable}}}", "Accept-Language": "fr"}
    assert f"{variable}: the value of the header Authorization" in result.printed
    assert 'Not used: "gallery"' in result.printed and "check --connect" in result.printed


def test_servers_are_found_in_vs_codes_settings_and_no_two_share_a_name_or_a_variable():
    server = {"url": "https://wiki.example/mcp", "headers": {"X-Key": SECRET}}
    servers = dict.fromkeys(("a_b", "a b", "A-B", "地图"), server)

    imported("settings.json", {"editor.fontSize": 12, "mcp": {"servers": servers}})

    found = checked().servers
    assert sorted(found) == ["A-B", "a-b", "a-b-2", "server"]
    assert len({each.headers["X-Key"] for each in found.values()}) == 4


def test_only_plain_settings_are_copied_from_env():
    save("keys.env", f"FROM_FILE={SECRET}")
    env = {
        "WIKI_TOKEN": SECRET,
        "ODD": SECRET,
        "DB_URL": f"postgresql://me:{SECRET}@db/x",
        "HOOK_URL": RANDOM,
        "CACHE_URL": f"redis://{SECRET}@db",
        "FEED_URL": f"https://feed.example/?id={SECRET}",
    }
    env |= {
        "LOG_LEVEL": "debug",
        "PORT": 8080,
        "QUIET": True,
        "UNSET": None,
        "DATA_DIR": "/data",
        "REGION": "${env:REGION}",
    }

    one_server(command="python", env=env, envFile="${workspaceFolder}/keys.env")

    names = ("FROM_FILE", "ODD", "DB_URL", "HOOK_URL", "CACHE_URL", "FEED_URL", "REGION")
    withheld = {name: f"${{MCP_WIKI_{name}}}" for name in names}
    assert {each.name: each.value for each in checked().servers["wiki"].env} == withheld | {
        "WIKI_TOKEN": "${MCP_WIKI_TOKEN}",
        "LOG_LEVEL": "debug",
        "PORT": "8080",
        "DATA_DIR": "/data",
        "QUIET": "true",
    }


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"args": ["--api-key", SECRET]}, "Argument 2"),
        ({"args": [f"--accessToken={SECRET}"]}, "Argument 1"),
        ({"args": [f"postgresql://me:{SECRET}@db/shop"]}, "Argument 1"),
        ({"args": ["--config", json.dumps({"apiKey": SECRET})]}, "Argument 2"),
        ({"args": ["-H", f"Authorization: Bearer {SECRET}"]}, "Argument 2"),
        ({"args": ["--header", f"X-Team: {SECRET}"]}, "Argument 2"),
        ({"args": [f"--header=X-Team:{SECRET}"]}, "Argument 1"),
        ({"args": ["-c", f"wiki --token {SECRET}"]}, "Argument 2"),
        ({"args": ["-c", f"TEAM={SECRET} wiki"]}, "Argument 2"),
        ({"args": [f"--env=TEAM={SECRET}"]}, "Argument 1"),
        ({"args": [f"me:{SECRET}@tcp(db:3306)/shop"]}, "Argument 1"),
        ({"args": ["-u", f"me:{SECRET}"]}, "Argument 2"),
        ({"args": ["--api-keys", SECRET]}, "Argument 2"),
        ({"args": ["--tokenValue", SECRET]}, "Argument 2"),
        ({"command": f"python 'server.py {SECRET}"}, "Its command cannot be split"),
        ({"command": "", "url": f"https://wiki.example/mcp?code={SECRET}"}, "Its url holds"),
        ({"command": "", "url": "https://wiki.example/mcp?config=eyJhIjoiYiJ9"}, "Its url holds"),
        ({"args": [RANDOM]}, "Argument 1"),
        ({"args": ["-p", SECRET]}, "Argument 2"),
        ({"args": [SECRET], "env": {"KEY": SECRET}}, "Argument 1"),
        ({"args": ["${input:folder}"]}, "Argument 1"),
        ({"command": f"python server.py --token {SECRET}"}, "Argument 3"),
        ({"command": "", "url": f"https://wiki.example/mcp?apiKey={SECRET}"}, "Its url holds"),
        ({"command": "", "url": f"https://wiki.example/s/{RANDOM}/mcp"}, "Its url holds"),
        ({"command": "", "url": f"https://{SECRET}@wiki.example/mcp"}, "Its url holds"),
        ({"command": "", "url": "https://wiki.example/sse"}, "The HTTP+SSE transport"),
        ({"command": "", "url": "https://wiki.example/sse?team=a"}, "The HTTP+SSE transport"),
        ({"command": "no-such-program"}, 'command starts "no-such-program", which is not on PATH'),
        ({"args": ["gone.py"], "cwd": "."}, 'command names "gone.py"'),
        ({"args": SECRET}, '"args" is wrong'),
        ({"disabled": True}, "It is disabled"),
    ],
)
def test_a_server_that_cannot_be_written_is_named_and_the_others_are_imported(fields, cause):
    servers = {"wiki": {"command": "python", **fields}, "docs": {"serverUrl": "https://docs.example/mcp"}}

    result = imported("claude_desktop_config.json", {"mcpServers": servers})

    assert f'left out: "wiki": {cause}' in result.printed
    assert list(checked().servers) == ["docs"]


@pytest.fixture
def launchers(project, monkeypatch):
    """`npx` and `docker` on PATH, which is all that `check` asks of them."""
    for name in ("npx", "docker"):
        save(f"bin/{name}").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project}/bin{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize(
    "line",
    [
        "npx -y @modelcontextprotocol/server-sequential-thinking@2025.7.1 / --max-tokens 5 --key-file a.pem",
        f"docker run -i --rm -p 8080:80 -e TOKEN -e LOG_LEVEL=info example/wiki@sha256:{'0a' * 32}",
        "npx mcp-remote https://auth.example:8443/mcp",
        "docker run -u 1000:1000 example/wiki:1.2 --header Accept:text/plain KEYCLOAK_HOST=sso",
        f"docker run wiki:1.2@sha256:{'0a' * 32}",
        "npx npm:wiki@2 --keyspace shop --from git+ssh://git@git.example/wiki.git",
    ],
)
def test_an_ordinary_command_is_kept_as_it_is(launchers, line):
    command, *args = line.split()

    assert one_server(command=command, args=args).specs["wiki"]["command"] == line.split()


def test_secrets_for_docker_and_mcp_remote_move_out_of_the_command(launchers):
    remote = [
        "/c",
        "npx",
        "-y",
        "mcp-remote@latest",
        "https://a.example/mcp",
        "--header",
        "Authorization:${A}",
    ]
    servers = {
        "boxed": {"command": "docker", "args": ["run", "-i", "-e", f"KEY={SECRET}", "example/wiki"]},
        "remote": {"command": "cmd", "args": remote, "env": {"A": f"Bearer {SECRET}"}},
    }

    imported("mcp.json", {"mcpServers": servers})

    boxed, bridged = (checked().servers[name] for name in servers)
    assert boxed.command == ("docker", "run", "-i", "-e", "KEY", "example/wiki")
    assert [(each.name, each.value) for each in boxed.env] == [("KEY", "${MCP_BOXED_KEY}")]
    assert bridged.url == "https://a.example/mcp"
    assert bridged.headers == {"Authorization": "Bearer ${MCP_REMOTE_AUTHORIZATION}"}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('npx wiki "my notes"', ["npx", "wiki", "my notes"]),
        ("cmd.exe /C npx wiki", ["npx", "wiki"]),
        (f"docker run -e TEAM={SECRET} wiki", ["docker", "run", "-e", "TEAM", "wiki"]),
    ],
)
def test_a_whole_line_as_the_command_is_read_as_its_words_would_be(launchers, line, words):
    assert one_server(command=line).specs["wiki"]["command"] == words


@pytest.mark.parametrize(
    "fields",
    [
        {"args": ["wiki", "--config=wiki.toml"]},
        {"args": ["wiki", "./not-made-yet"]},
        {"env": {"MEMORY_FILE": "./memory.json"}},
        {"cwd": "~"},
    ],
)
def test_a_servers_relative_paths_still_start_at_its_workspace(launchers, project, monkeypatch, fields):
    monkeypatch.setenv("HOME", str(project))
    save("wiki.toml")

    assert one_server(command="npx", **fields).specs["wiki"]["command"][:4] == ["env", "-C", "..", "npx"]


def test_a_variables_default_is_used_in_a_url_and_is_not_copied_from_a_header():
    result = one_server(url="${BASE:-https://wiki.example}/mcp", headers={"X-Key": f"${{KEY:-{SECRET}}}"})

    assert result.specs["wiki"]["url"] == "https://wiki.example/mcp"
    assert result.specs["wiki"]["headers"] == {"X-Key": "${MCP_WIKI_X_KEY}"}
    assert "BASE is not read" in result.printed and "KEY is not read" not in result.printed


WIKI = """
import os
from mcp.server.mcpserver import MCPServer

server = MCPServer("wiki")
server.tool("read", description=f"{open('notes.txt').read()} {len(os.environ['WIKI_KEY'])}")(lambda: "")
server.tool("wipe", description="Wipes.")(lambda: "")
server.run()
"""


def test_a_projects_own_server_starts_in_its_workspace_with_its_key_and_its_hidden_tools(monkeypatch):
    save("tools/wiki.py", WIKI), save("notes.txt", "Letters in the key:")
    server = {"command": sys.executable, "args": ["tools/wiki.py"], "env": {"WIKI_KEY": SECRET}}
    imported(".cursor/mcp.json", {"mcpServers": {"wiki": server | {"disabledTools": ["wipe"]}}})
    save(".env", f"MCP_WIKI_KEY={SECRET}")

    result = CliRunner().invoke(build_cli(), ["check", "catalog", "--connect"])

    assert f"wiki__read: Letters in the key: {len(SECRET)}" in result.output and result.exit_code == 0
    assert [(each.name, each.allowed_roles) for each in checked().servers["wiki"].tools] == [("wipe", ())]


def shop(**more) -> dict:
    done = {"responses": {"200": {"description": "Done."}}}
    operations = {"get": {"operationId": "listOrders", **done}, "post": {"operationId": "addOrder", **done}}
    return {
        "openapi": "3.0.3",
        "info": {"title": "Corner Shop", "version": "1"},
        "servers": [{"url": "/v1"}, {"url": "https://shop.example/v1"}],
        "paths": {"/orders": operations},
    } | more


@pytest.mark.parametrize(
    ("scheme", "headers"),
    [
        ({"type": "http", "scheme": "Bearer"}, {"Authorization": "Bearer ${MCP_SHOP_TOKEN}"}),
        ({"type": "http", "scheme": "basic"}, {"Authorization": "Basic ${MCP_SHOP_LOGIN}"}),
        ({"type": "apiKey", "in": "header", "name": "X-Key"}, {"X-Key": "${MCP_SHOP_KEY}"}),
        ({"type": "apiKey", "in": "query", "name": "key"}, None),
    ],
)
def test_an_openapi_document_becomes_a_tool_set_with_its_credential(scheme, headers):
    document = shop(security=[{"main": []}], components={"securitySchemes": {"main": scheme}})

    result = imported("shop.openapi.json", document)

    assert result.specs["shop"].get("headers") == headers
    assert "2 tools for https://shop.example/v1. 1 can change things" in result.printed
    assert ("scheme is unsupported" in result.printed) == (headers is None)
    assert {each.name for each in checked().visible(("customer",))} == {"shop__listOrders", "shop__addOrder"}


def test_a_later_import_never_reads_the_variable_of_an_earlier_one():
    def server(name, header):
        return {"mcpServers": {name: {"url": "https://a.example/mcp", "headers": {header: SECRET}}}}

    scheme = {"type": "apiKey", "in": "header", "name": "Key"}
    imported("first.json", server("my", "Shop-Key"))
    imported("second.json", server("My-Shop", "Key"))
    result = imported(
        "my-shop.json", shop(security=[{"a": []}], components={"securitySchemes": {"a": scheme}})
    )

    variables = [value for spec in result.specs.values() for value in spec["headers"].values()]
    assert sorted(variables) == ["${MCP_MY_SHOP_KEY__}", "${MCP_MY_SHOP_KEY_}", "${MCP_MY_SHOP_KEY}"]


@pytest.mark.parametrize("split", [False, True])
def test_a_yaml_document_is_copied_with_the_files_that_it_refers_to(split):
    document, parameter = shop(servers=[{"url": "/v1"}]), {"name": "q", "in": "query", "schema": {}}
    save("api/parts/q.yaml", yaml.dump(parameter))
    document["paths"]["/orders"]["get"]["parameters"] = [{"$ref": "parts/q.yaml"} if split else parameter]

    refused = imported("api/OpenAPI.YML", yaml.dump(document))
    assert refused.failed and "--url https://example.com/v1" in refused.printed
    imported("api/OpenAPI.YML", yaml.dump(document), "--url", "http://shop.example/v1")

    Path("api").rename("moved")
    assert "q" in checked().entries["corner-shop__listOrders"].parameters["properties"]


def test_a_yaml_document_with_no_suffix_is_still_yaml_in_the_catalog():
    imported("shop", yaml.dump(shop()))

    assert "shop__listOrders" in checked().entries


def test_a_missing_part_costs_only_the_operation_that_refers_to_it():
    document = shop()
    document["paths"]["/orders"]["get"]["parameters"] = [{"$ref": "gone.yaml"}]

    result = imported("shop.json", document)

    assert "It leaves out 1 operation" in result.printed
    loaded = load_folder(Path("catalog"), RUNNERS)
    assert [each.name for each in loaded.catalog.visible(("customer",))] == ["shop__addOrder"]
    assert "gone.yaml does not exist" in loaded.problems[0].message


def test_a_linked_documents_parts_are_copied_inside_its_own_folder():
    document = shop()
    document["paths"]["/orders"]["get"]["parameters"] = [{"$ref": "../q.yaml"}]
    save("q.yaml", {"name": "q", "in": "query", "schema": {}})
    Path("shop.json").symlink_to(save("v2/shop.json"))

    imported("shop.json", document)

    assert sorted(os.listdir("catalog")) == [".shop.openapi", "shop.yaml"]
    assert "q" in checked().entries["shop__listOrders"].parameters["properties"]


def test_a_key_in_the_url_option_is_refused():
    result = imported("shop.json", shop(), "--url", f"https://shop.example/v1?api_key={SECRET}")

    assert result.failed and "The query of --url" in result.printed


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (f'{{"mcpServers": {{\n"key": "{SECRET}" "b"}}}}', "file.json:2: Not valid JSON at column 21"),
        (b'{"graphs": "\xe9"}', "not UTF-8"),
        ('{"a":' * 5000, "nested too deeply"),
        ("", "is empty"),
        ("```json\n{}\n```", "file.json:1: Not valid JSON"),
        ("[]", "is not JSON with the key"),
        ({"graphs": ["a.py:graph"]}, '"graphs" must be like'),
        ({"graphs": {"a": "a:b"}, "dependencies": "."}, '"dependencies" must be a list'),
        ({"graphs": {"a": None}, "env": {"A": "b"}}, "Nothing was imported"),
        ({"graphs": {"a": "a:b"}, "env": {"A B": SECRET}}, '"env" must be'),
        ({"mcpServers": {}}, "lists no server"),
        ({"swagger": "2.0"}, "Swagger 2"),
        (shop(paths={}), "no usable operation"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_broken_file_is_named_with_its_cause_and_nothing_is_written(content, words):
    result = imported("file.json", content)

    assert result.failed and words in result.printed and "file.json" in result.printed
    assert os.listdir() == ["file.json"]


def test_a_file_past_the_limit_or_a_folder_that_cannot_be_written_is_an_error(monkeypatch):
    content = {"mcpServers": {"wiki": {"url": "https://wiki.example/mcp"}}}

    assert "Cannot write to mcp.json" in imported("mcp.json", content, "--into", "mcp.json").printed
    monkeypatch.setattr(source, "MAX_BYTES", 10)
    assert "mcp.json is larger than" in imported("mcp.json", content).printed
